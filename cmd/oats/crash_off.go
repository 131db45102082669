//go:build !crashpoints

package main

// crashPoint is nil outside the tests' own build.
func crashPoint() func(command, boundary string) { return nil }
