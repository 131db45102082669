package cli

import "github.com/spf13/cobra"

func (a *app) structuredCommands() []*cobra.Command { return nil }
