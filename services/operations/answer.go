package operations

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"

	"oats.example/oats/pkg/events"
)

const maxEnvValue = 8192

// readAnswer reads the last non-empty line of a hook's output, if it is a
// JSON object. The error says how it breaks the rules for env or launch.
func readAnswer(stdout []byte, run events.HookRun, program events.HookProgram) (events.HookOutcome, error) {
	stdout = bytes.TrimSpace(stdout)
	var fields map[string]json.RawMessage
	if json.Unmarshal(stdout[bytes.LastIndexByte(stdout, '\n')+1:], &fields) != nil {
		return events.HookOutcome{}, nil //nolint:nilerr // A hook need not answer.
	}
	for name, value := range fields {
		if string(value) == "null" {
			delete(fields, name)
		}
	}
	outcome := events.HookOutcome{Meta: fields["meta"], Brief: text(fields["brief"]), Warning: text(fields["warning"])}
	var launch, env map[string]string
	if raw := fields["launch"]; raw != nil && json.Unmarshal(raw, &launch) != nil {
		return outcome, errors.New("launch must map runtimes to text")
	}
	if raw := fields["env"]; raw != nil && json.Unmarshal(raw, &env) != nil {
		return outcome, errors.New("env must map names to text")
	}
	for name, value := range env {
		if err := checkVariable(name, value, run, program); err != nil {
			return outcome, fmt.Errorf("it may not set %q: %w", name, err)
		}
	}
	args, err := shlex.Split(launch[run.Subject.Runtime])
	if err != nil {
		return outcome, fmt.Errorf("its launch text cannot be split into words: %w", err)
	}
	outcome.Args, outcome.Env = args, env
	return outcome, nil
}

func text(raw json.RawMessage) string {
	var s string
	if json.Unmarshal(raw, &s) != nil {
		return string(raw)
	}
	return s
}

func checkVariable(name, value string, run events.HookRun, program events.HookProgram) error {
	hasPrefix := func(prefix string) bool { return prefix != "" && strings.HasPrefix(name, prefix) }
	vendor, _, _ := strings.Cut(run.Hook.ID, ".")
	vendor = strings.ToUpper(strings.ReplaceAll(vendor, "-", "_")) + "_"
	switch {
	case run.Event != events.HookSpawn:
		return errors.New("only a spawn hook sets variables")
	case !regexp.MustCompile(`^[a-z][a-z0-9-]*(\.[a-z0-9][a-z0-9_-]*)+$`).MatchString(run.Hook.ID):
		return errors.New("its id is not a lowercase vendor.name")
	case !slices.Contains(program.Environment, name):
		return errors.New("its manifest does not list that under environment")
	case events.ReservedVariable(name):
		return errors.New("the name is reserved")
	case !hasPrefix(vendor) && !slices.ContainsFunc(program.Namespaces, hasPrefix):
		return fmt.Errorf("the name must start with %s or with one of its environmentNamespaces", vendor)
	case len(value) > maxEnvValue || strings.ContainsAny(value, "\x00\r\n"):
		return fmt.Errorf("the value must be one line of at most %d bytes", maxEnvValue)
	}
	return nil
}
