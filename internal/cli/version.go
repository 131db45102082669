package cli

import (
	"github.com/spf13/cobra"

	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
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
	type implementation struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	return a.bare(struct {
		SchemaVersion   int            `json:"schemaVersion"`
		Name            string         `json:"name"`
		Version         string         `json:"version"`
		Implementation  implementation `json:"implementation"`
		DesktopAPI      int            `json:"desktopApi"`
		Runtimes        []string       `json:"runtimes"`
		SessionBackends []string       `json:"sessionBackends"`
		LaunchOptions   []string       `json:"launchOptions"`
		Remote          []string       `json:"remote"`
		Features        []string       `json:"features"`
		ScheduleAPI     int            `json:"scheduleApi"`
		OperationsAPI   int            `json:"operationsApi"`
	}{
		SchemaVersion: 1, Name: version.ContractName, Version: version.Contract, Implementation: implementation{version.Name, version.Version},
		DesktopAPI: 1, Runtimes: events.Runtimes(), SessionBackends: events.Backends(), LaunchOptions: []string{"yolo"},
		Remote: []string{}, Features: []string{"retire-home", "session-start", "session-upload", "operations", "schedule", "trigger", "send", "wait", "interrupt", "resume", "instance-state"},
		ScheduleAPI: 1, OperationsAPI: events.OperationsAPI,
	})
}
