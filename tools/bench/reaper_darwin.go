package main

// underReaper has nothing to add: launchd reaps orphans at once.
func underReaper(work func() error) error { return work() }
