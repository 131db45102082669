package version

import "oats.example/oats/pkg/events"

// Probe is the answer of `oats version --json`. Peers and GUIs gate on it.
type Probe struct {
	SchemaVersion   int            `json:"schemaVersion"`
	Name            string         `json:"name"`
	Version         string         `json:"version"`
	Implementation  Implementation `json:"implementation"`
	DesktopAPI      int            `json:"desktopApi"`
	Runtimes        []string       `json:"runtimes"`
	SessionBackends []string       `json:"sessionBackends"`
	LaunchOptions   []string       `json:"launchOptions"`
	// Remote is what it can route to a server, and Features what it can do itself.
	Remote        []string `json:"remote"`
	Features      []string `json:"features"`
	ScheduleAPI   int      `json:"scheduleApi"`
	OperationsAPI int      `json:"operationsApi"`
}

// Implementation names the program itself, whose formats are those of the contract.
type Implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// BusOverSSH is the feature of being the far end of `--server`.
const BusOverSSH = "bus-over-ssh"

// Own returns the probe of this build.
func Own() Probe {
	return Probe{
		SchemaVersion: 1, Name: ContractName, Version: Contract, Implementation: Implementation{Name, Version},
		DesktopAPI: 1, Runtimes: events.Runtimes(), SessionBackends: events.Backends(), LaunchOptions: []string{"yolo"},
		Remote: []string{
			"spawn", "retire", "status", "session", "session-start", "roster", "harvest", "schedule", "session-upload", "operations",
			"trigger", "send", "wait", "interrupt", "resume", "events", "structured", "session-history", "harness",
		},
		Features: []string{
			"retire-home", "session-start", "session-upload", "operations", "schedule",
			"trigger", "send", "wait", "interrupt", "resume", "instance-state", "structured", "session-history", "harness", "mcp", "fleet", BusOverSSH,
		},
		ScheduleAPI: 1, OperationsAPI: events.OperationsAPI,
	}
}
