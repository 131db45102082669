package cli

import "github.com/spf13/cobra"

// Tree returns the commands for reading, as the command reference does. They cannot be run.
func Tree() *cobra.Command {
	root := (&app{}).root()
	root.InitDefaultCompletionCmd()
	return root
}
