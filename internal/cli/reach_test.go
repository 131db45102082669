package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandSaysHowItReachesAnotherMachine(t *testing.T) {
	root := new(app).root()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if cmd.Runnable() && reachOf(cmd) == unlisted {
			t.Errorf("add %q to reaches, in reach.go", commandPath(cmd))
		}
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(root)
}

func TestANewCommandIsRefusedForAnotherMachine(t *testing.T) {
	a := &app{Process: Process{Args: []string{"session", "novel", "--server", "build"}}}
	root := a.root()
	session, _, _ := root.Find([]string{"session"})
	session.AddCommand(&cobra.Command{Use: "novel", Run: func(*cobra.Command, []string) { t.Error("it ran here") }})
	root.SetArgs(a.Args)
	if err := root.Execute(); err == nil || !strings.Contains(err.Error(), "takes no --server") {
		t.Errorf("got %v", err)
	}
}
