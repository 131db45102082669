// Package omp lists and changes omp's settings and plugins through its own
// command line. No secret's value leaves it, or is put into an argument list.
package omp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/probe"
)

// Preload is a script for Bun, which omp runs on. It adds the arguments that come on standard input.
const Preload = "process.argv.push(...(await Bun.stdin.json()));\n"

// CLI is an installed omp.
type CLI struct{ probe.Program }

func failure(err error) error {
	if err == nil {
		return nil
	}
	return events.Errorf(events.CodeHarnessFailed, "omp: %v", err).WithRemedy("`oats harness list` shows whether it runs, and `oats harness plugins omp` its plugins")
}

// read runs omp for its answer in JSON. The parser's message could quote a secret, so it is not passed on.
func (c CLI) read(ctx context.Context, answer any, args ...string) error {
	out, err := proc.Run(ctx, c.Command(args...))
	if err == nil && json.Unmarshal(out.Stdout, answer) != nil {
		return events.Errorf(events.CodeHarnessFailed, "`omp %s` did not answer in the JSON that is known of it", strings.Join(args[:2], " ")).
			WithRemedy("docs/harnesses.md names the version that is tested")
	}
	return failure(err)
}

// entry is a setting as omp describes one of its own, or one of a plugin.
type entry struct {
	Type, Description string
	Value, Default    json.RawMessage
	Redacted, Secret  bool
}

// setting does not rely on omp alone, which marks a credential only once it is set, and no URL with a password.
func (e entry) setting(key string) events.HarnessSetting {
	s := events.HarnessSetting{Key: key, Type: e.Type, Description: e.Description}
	s.Present = e.Redacted || !slices.Contains([]string{"", "null", `""`, "{}", "[]"}, string(e.Value))
	named := regexp.MustCompile(`(?i)`+secretName+`$`).MatchString(key) && !slices.Contains([]string{"boolean", "number", "enum"}, e.Type)
	if s.Secret = e.Redacted || e.Secret || named || holdsSecret(string(e.Value)); !s.Secret {
		s.Value = e.Value
	}
	return s
}

const secretName = `(token|secret|password|passphrase|credentials?|authorization|key)`

// holdsSecret looks for a URL with a password, and for a field, a parameter or a flag that is named like a secret.
func holdsSecret(text string) bool {
	return strings.ContainsAny(text, ":=-") &&
		regexp.MustCompile(`(?i)://[^/\s"]*@|`+secretName+`(\\?"\s*:|=|: )|--[\w-]*`+secretName+` `).MatchString(text)
}

func (c CLI) entries(ctx context.Context, plugin string) (all map[string]entry, err error) {
	if plugin == "" {
		err = c.read(ctx, &all, "config", "list", "--json")
		return all, err
	}
	var listed struct {
		Settings map[string]json.RawMessage
		Schema   map[string]entry
	}
	err = c.read(ctx, &listed, "plugin", "config", "--json", "--", "list", plugin)
	all = map[string]entry{}
	for key, e := range listed.Schema {
		e.Value = e.Default
		all[key] = e
	}
	for key, value := range listed.Settings {
		e, declared := all[key]
		e.Value, e.Secret = value, e.Secret || !declared // Nothing says what an undeclared one holds.
		all[key] = e
	}
	return all, err
}

func unknownSetting(key string, all map[string]entry) error {
	remedy := "`oats harness config omp` lists them"
	if keys := slices.Sorted(maps.Keys(all)); suggest.Nearest(key, keys) != "" {
		remedy = suggest.OneOf(key, keys)
	}
	return events.Errorf(events.CodeBadArgs, "there is no setting %q", key).WithRemedy("%s", remedy)
}

// Settings lists those of omp or of a plugin: all, or those at or under a key.
func (c CLI) Settings(ctx context.Context, plugin, under string) ([]events.HarnessSetting, error) {
	all, err := c.entries(ctx, plugin)
	if err != nil {
		return nil, err
	}
	list := []events.HarnessSetting{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if under != "" && !strings.HasPrefix(key+".", under+".") {
			continue
		}
		e := all[key]
		// omp redacts a record of credentials even when that is empty.
		if e.Redacted && e.Type == "record" {
			if e.Redacted, e.Secret = false, true; err == nil {
				err = c.read(ctx, &e, "config", "get", "--json", "--", key)
			}
		}
		list = append(list, e.setting(key))
	}
	if len(list) == 0 && under != "" {
		return nil, unknownSetting(under, all)
	}
	return list, err
}

// Change sets or resets a setting, and reads it back. preload is a file that holds [Preload].
func (c CLI) Change(ctx context.Context, req events.SettingRequest, preload string) (s events.HarnessSetting, err error) {
	all, err := c.entries(ctx, req.Plugin)
	old, known := all[req.Key]
	if err != nil || !known {
		return s, cmp.Or(err, unknownSetting(req.Key, all))
	}
	args, operands := []string{"config", "set", "--json", "--"}, []string{req.Key, req.Value}
	switch {
	case req.Plugin != "" && req.Reset:
		args, operands = []string{"plugin", "config", "--", "delete", req.Plugin}, operands[:1]
	case req.Plugin != "":
		args = []string{"plugin", "config", "--", "set", req.Plugin}
	case req.Reset:
		args[1], operands = "reset", operands[:1]
	}
	cmd := c.Command(append(args, operands...)...)
	secret := !req.Reset && (old.setting(req.Key).Secret || holdsSecret(req.Value))
	if secret {
		// Other users can read a command line. The key goes the same way, so an omp that skips the script changes nothing.
		cmd = c.Command(args...)
		cmd.Stdin, _ = json.Marshal(operands) // Strings always encode.
		cmd.Dir, cmd.Env = filepath.Dir(preload), cmd.Env.With(map[string]string{"BUN_OPTIONS": "--preload=./" + filepath.Base(preload)})
	}
	if _, err := proc.Run(ctx, cmd); err != nil && secret {
		return s, events.Errorf(events.CodeHarnessFailed, "omp did not take the value of %s, and its answer is withheld since it may quote that", req.Key).
			WithRemedy("give a %s, or set it in omp itself", old.Type)
	} else if err != nil {
		return s, events.Errorf(events.CodeHarnessFailed, "omp did not change %s: %v", req.Key, err).WithRemedy("give a %s that it takes", old.Type)
	}
	now, err := c.Settings(ctx, req.Plugin, req.Key)
	if req.Reset && len(now) == 0 && req.Plugin != "" {
		return events.HarnessSetting{Key: req.Key, Secret: true}, nil // It was not declared, and is gone.
	} else if err != nil {
		return s, err
	}
	return now[0], nil
}
