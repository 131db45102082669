package config

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
)

// MaxVariables bounds a runtime's `env`, and its `inherit-env`.
const MaxVariables = 256

// Launch is what one level says of how a runtime is launched.
type Launch struct {
	events.LaunchOptions
	InheritEnv []string
}

func (l *Level) readRuntimes(v yamlfile.Value) {
	for _, runtime := range v.Entries() {
		fields := runtime.Fields("command", "prefix", "env", "inherit-env", "session-dir", "timeout", "role-models", "mode", "permission", "disallowed-tools", "mcp-servers")
		if fields["command"].Present() || !slices.Contains(events.Runtimes(), runtime.Key) {
			l.Runtimes = append(l.Runtimes, events.Runtime{Name: runtime.Key, Command: readCommand(runtime, fields["command"], "command")})
		}
		both, omp := []string{events.RuntimePi, events.RuntimeOMP}, []string{events.RuntimeOMP}
		for key, able := range map[string][]string{"session-dir": both, "timeout": both, "mode": both, "permission": both, "disallowed-tools": both, "role-models": omp, "mcp-servers": omp} {
			if !fields[key].Empty() && !slices.Contains(able, runtime.Key) {
				fields[key].Fail("remove it; it is for "+strings.Join(able, " and "), "cannot be honoured for %s", runtime.Key)
			}
		}
		l.Launches[runtime.Key] = readLaunch(runtime, fields)
	}
}

func readLaunch(runtime yamlfile.Value, fields map[string]yamlfile.Value) (launch Launch) {
	launch.Mode, launch.Permission = fields["mode"].OneOf(events.Modes()...), fields["permission"].OneOf(events.Permissions()...)
	launch.DisallowedTools, launch.SessionDir, launch.Env = fields["disallowed-tools"].Texts(), fields["session-dir"].Text(), readEnv(fields["env"])
	if !fields["prefix"].Empty() {
		launch.Prefix = readCommand(runtime, fields["prefix"], "prefix")
	}
	names := fields["inherit-env"].Items()
	if len(names) > MaxVariables {
		fields["inherit-env"].Fail("list fewer", "has more than the limit of %d names", MaxVariables)
	}
	for _, name := range names {
		launch.InheritEnv = append(launch.InheritEnv, variable(name, name.Text()))
	}
	if text := fields["timeout"].Text(); text != "" {
		if launch.Timeout, _ = time.ParseDuration(text); launch.Timeout <= 0 { // What does not parse is zero.
			fields["timeout"].Fail("write it as 90s, 30m or 2h", "cannot be %q", text)
		}
	}
	launch.RoleModels = map[string]string{}
	for role, model := range fields["role-models"].Fields("default", "smol", "slow", "vision", "plan", "commit", "tiny", "task", "advisor") {
		if launch.RoleModels[role] = model.Text(); model.Text() == "" {
			model.Fail("name it as provider/id", "has no model")
		}
	}
	for _, server := range fields["mcp-servers"].Entries() {
		if server.Key == "oats" || !regexp.MustCompile(`^[a-z][a-z0-9-]{0,23}$`).MatchString(server.Key) {
			server.Fail("use up to 24 small letters, digits and hyphens, and not oats", "cannot be a server's name")
		}
		fields := server.Fields("command", "env")
		launch.MCPServers = append(launch.MCPServers, events.MCPServer{Name: server.Key, Command: readCommand(server, fields["command"], "command"), Env: readEnv(fields["env"])})
	}
	return launch
}

func readCommand(owner, v yamlfile.Value, key string) []string {
	command := v.Texts()
	if len(command) == 0 || command[0] == "" || slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "\x00") }) {
		owner.Fail("write `"+key+": [program, argument, ...]`", "has no usable %s", key)
	}
	return command
}

// readEnv never quotes a value, which may be a secret.
func readEnv(v yamlfile.Value) map[string]string {
	env := map[string]string{}
	for _, entry := range v.Entries() {
		if env[variable(entry, entry.Key)] = entry.Text(); strings.Contains(entry.Text(), "\x00") {
			entry.Fail("remove it", "holds a NUL byte")
		}
	}
	if len(env) > MaxVariables {
		v.Fail("set fewer", "has more than the limit of %d variables", MaxVariables)
	}
	return env
}

func variable(at yamlfile.Value, name string) string {
	if !environ.ValidName(name) {
		at.Fail("use whole names, such as MY_TOKEN", "is not the name of a variable")
	} else if events.ReservedVariable(name) || slices.Contains([]string{"BUN_OPTIONS", "BUN_INSPECT", "BUN_INSPECT_PRELOAD", "BUN_BE_BUN"}, name) {
		at.Fail("remove it; a `prefix` such as [env, NAME=value] can set one", "cannot be %s, which decides how programs are found, loaded or run", name)
	}
	return name
}
