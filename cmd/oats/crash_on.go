//go:build crashpoints

package main

import (
	"fmt"
	"os"
	"syscall"
)

// crashPoint has the daemon kill itself at the boundary that $OATS_CRASH_AT
// names, such as "spawn: after launch". It also lists each boundary that it passes.
func crashPoint() func(command, boundary string) {
	at, set := os.LookupEnv("OATS_CRASH_AT")
	if !set {
		return nil
	}
	return func(command, boundary string) {
		if fmt.Printf("%s: %s\n", command, boundary); at == command+": "+boundary {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
}
