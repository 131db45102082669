package trust

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// Env is the item for a runtime's literal variables. What it grants is stored, so that names no value.
func Env(scope, runtime string, env map[string]string) events.TrustItem {
	names, content := variables(env)
	return item("env:"+runtime, scope, "sets "+names+" for "+runtime+", to the values in the config", content)
}

// SessionDir is the item for the folder of a runtime's transcripts.
func SessionDir(scope, runtime, dir string) events.TrustItem {
	dir = files.Canonical(dir)
	return item("session-dir:"+runtime, scope, "has "+runtime+" write its transcripts to "+dir, dir)
}

// Permission is the item for a permission mode that is wider than ask.
func Permission(id, scope, mode string) events.TrustItem {
	grants := map[string]string{events.PermissionFull: "act", events.PermissionWrite: "change files"}[mode]
	return item(id, scope, "lets agents in structured sessions "+grants+" without asking for permission", mode)
}

// MCPServer is the item for a server's program and its variables.
func MCPServer(scope string, server events.MCPServer) (events.TrustItem, error) {
	program, err := Program("mcp-server:"+server.Name, scope, server.Command)
	names, content := variables(server.Env)
	if names != "" {
		program.Grants += ", with " + names + " as in the config"
	}
	return item(program.ID, scope, program.Grants, program.Digest, content), err
}

func variables(env map[string]string) (names, content string) {
	encoded, _ := json.Marshal(env) // Strings always encode, and in the order of their keys.
	return strings.Join(slices.Sorted(maps.Keys(env)), ", "), string(encoded)
}
