// Package program says how a file of a capability is started.
package program

import (
	"path/filepath"
	"slices"

	"oats.example/oats/internal/environ"
	"oats.example/oats/pkg/events"
)

// Argv returns the argument list that runs file: JavaScript with the node on
// the PATH of env, and anything else by itself. Its errors get the given code.
func Argv(file string, env environ.Env, code events.Code) ([]string, error) {
	if !slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(file)) {
		if _, executable := env.LookPath(file); !executable {
			return nil, events.Errorf(code, "%s is not executable", file).WithRemedy("run `chmod +x` on it")
		}
		return []string{file}, nil
	}
	node, found := env.LookPath("node")
	if !found {
		return nil, events.Errorf(code, "%s needs node, which is not on the PATH", file).WithRemedy("install Node.js")
	}
	return []string{node, file}, nil
}

// Reaching returns env with what capability code needs to call the oats
// binary at self, even where none is installed.
func Reaching(self string, env environ.Env) environ.Env {
	variables := map[string]string{"OATS_CLI_BIN": self}
	if _, installed := env.LookPath("oats"); !installed && filepath.Base(self) == "oats" {
		variables["PATH"] = env.Get("PATH") + ":" + filepath.Dir(self)
	}
	return env.With(variables)
}
