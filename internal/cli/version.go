package cli

import (
	"github.com/spf13/cobra"

	"oats.example/oats/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version, and what this build can do", Example: "  oats version --json",
		Args: arguments(0, 0, ""),
		RunE: func(*cobra.Command, []string) error { return a.version() },
	}
}

func (a *app) version() error {
	if !a.json {
		a.out.line("%s %s (compatible with %s %s, desktop API v1)", version.Name, version.Version, version.ContractName, version.Contract)
		return nil
	}
	return a.bare(version.Own())
}
