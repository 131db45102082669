package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
	"oats.example/oats/services/scheduler/outbound"
	"oats.example/oats/services/scheduler/slots"
)

// invalid is the error for a mistake in a field.
func invalid(field, remedy, format string, args ...any) error {
	return events.Errorf(events.CodeScheduleInvalid, "%s: %s", field, fmt.Sprintf(format, args...)).
		WithRemedy("%s", remedy).WithDetails(map[string]string{"field": field})
}

// check finds the first mistake in a definition, and returns a schedule's slots.
func check(scope string, e jobfile.Entry, zones slots.Zones) (due slots.Slots, err error) {
	switch {
	case e.ID == "" || len(e.ID) > 40 || strings.Trim(e.ID, "abcdefghijklmnopqrstuvwxyz0123456789-") != "":
		err = invalid("id", "use 1 to 40 of a-z, 0-9 and -", "%q cannot be an id", e.ID)
	case e.Job.ID != e.ID:
		err = invalid("id", "make the two the same, or leave the field out", "%q is not the name of this %s, %q", e.Job.ID, e.Noun(), e.ID)
	case e.Trigger:
		err = checkMatch(e.Job.Match)
	default:
		due, err = checkTiming("", e.Job.Cron, e.Job.TZ, zones)
	}
	if err = cmp.Or(err, checkFields(e)); err != nil {
		return due, err
	}
	return due, cmp.Or(checkPaths(scope, e.Job.Action), checkAction(e.Job.Action, zones))
}

func checkTiming(prefix, cron, tz string, zones slots.Zones) (slots.Slots, error) {
	zone, zoneErr := zones.Load(tz)
	due, err := slots.Parse(cron, zone)
	if err != nil {
		return due, invalid(prefix+"cron", `give minute, hour, day of month, month and day of week, as in "0 7 * * 1-5"`, "%q is no cron line: %v", cron, err)
	} else if zoneErr != nil {
		return due, invalid(prefix+"tz", "name one such as Europe/Madrid or UTC", "%v", zoneErr)
	}
	return due, nil
}

func checkMatch(m events.Match) error {
	if parts := strings.Split(m.On, "."); slices.ContainsFunc(parts, func(part string) bool { return events.Token(part) != part }) {
		return invalid("on", "name one such as oats.instance.committed, or its beginning; docs/events.md lists them", "%q is not an event type", m.On)
	} else if m.Rate < 0 || m.Rate > ledger.MaxRate {
		return invalid("rate", fmt.Sprintf("give 1 to %d events a minute", ledger.MaxRate), "it cannot be %d", m.Rate)
	} else if m.Rounds < 0 || m.Rounds > ledger.MaxRounds {
		return invalid("rounds", fmt.Sprintf("give 1 to %d", ledger.MaxRounds), "it cannot be %d", m.Rounds)
	}
	return nil
}

// checkFields sees that a job has the fields that its kind needs, and no others.
func checkFields(e jobfile.Entry) error {
	// A field with a ? is optional.
	kinds := map[string]string{
		events.JobSpawn:   "agent task agentsRoot? repo? purpose? runtime? model? backend? yolo? wake?",
		events.JobCommand: "argv cwd?", events.JobWake: "message home", events.JobOperation: "operation home",
	}
	common := " cron tz catchUp?"
	if e.Trigger {
		common = " on soul? where? anywhere? rate? rounds?"
		kinds[events.JobWake], kinds[events.JobOperation] = "message home?", "operation home?"
		kinds[events.JobWebhook], kinds[events.JobNotify] = "url", "message?"
	}
	own, known := kinds[e.Job.Kind]
	if !known {
		return invalid("kind", suggest.OneOf(e.Job.Kind, slices.Sorted(maps.Keys(kinds))), "a %s cannot be of the kind %q", e.Noun(), e.Job.Kind)
	}
	var given map[string]json.RawMessage
	raw, _ := json.Marshal(e.Job) // It came from JSON.
	_ = json.Unmarshal(raw, &given)
	for _, name := range strings.Fields(own + common + " kind id? enabled? createdAt? updatedAt?") {
		name, optional := strings.CutSuffix(name, "?")
		if given[name] == nil && !optional {
			return invalid(name, "add it", "a %s %s needs it", e.Job.Kind, e.Noun())
		}
		delete(given, name)
	}
	if extra := slices.Sorted(maps.Keys(given)); len(extra) > 0 {
		return invalid(extra[0], "leave it out", "a %s %s has no use for it", e.Job.Kind, e.Noun())
	}
	return nil
}

func checkPaths(scope string, a events.Action) error {
	for _, p := range [][2]string{{"agentsRoot", a.AgentsRoot}, {"repo", a.Repo}, {"cwd", a.Cwd}, {"home", a.Home}} {
		if name, path := p[0], p[1]; path != "" && (!filepath.IsAbs(path) || !files.Within(scope, files.Canonical(path))) {
			return invalid(name, "give an absolute path inside it", "%s is not in %s", path, scope)
		}
	}
	return nil
}

// checkAction looks at the values of the fields that are there.
func checkAction(a events.Action, zones slots.Zones) error {
	layer, name, _ := strings.Cut(a.Operation, ":")
	switch {
	case a.Task != "" && (strings.TrimSpace(a.Task) == "" || len(a.Task) > events.MaxTask-4096):
		return invalid("task", "say what the agent is to do, in less than 1 MiB", "it is blank or too long")
	case a.Backend != "" && !slices.Contains(events.Backends(), a.Backend):
		return invalid("backend", suggest.OneOf(a.Backend, events.Backends()), "there is no backend %q", a.Backend)
	case a.Operation != "" && (name == "" || !slices.Contains(events.Layers(), layer)):
		return invalid("operation", "write LAYER:NAME, as in knowledge:harvest; `oats inspect` lists them", "%q is not the address of one", a.Operation)
	case a.Argv != nil:
		return checkArgv(a.Argv)
	case a.URL != "":
		return checkURL(a.URL)
	case a.Wake != nil:
		_, err := checkTiming("wake.", a.Wake.Cron, a.Wake.TZ, zones)
		return cmp.Or(err, checkMessage("wake.message", a.Wake.Message))
	case a.Message != "":
		return checkMessage("message", a.Message)
	}
	return nil
}

func checkMessage(field, text string) error {
	if strings.TrimSpace(text) == "" || len(text) > events.MaxInput || strings.Contains(text, "\x00") {
		return invalid(field, "give a text of at most 256 KiB", "it is blank, too long, or not text")
	}
	return nil
}

func checkArgv(argv []string) error {
	if len(argv) < 2 || argv[0] != "oats" {
		return invalid("argv", "there is no shell; a script can be a capability's command", "it must be an oats command, and begin with oats")
	}
	words := argv[1:]
	for len(words) > 1 && (words[0] == "" || words[0][0] == '-') {
		if words[0] == "--dir" {
			words = words[1:]
		} else if words[0] != "--json" && !strings.HasPrefix(words[0], "--dir=") {
			// Its value could be taken for the command.
			return invalid("argv", "put it after the command", "%q cannot come before the command", words[0])
		}
		words = words[1:]
	}
	// Approving a job must not approve what it could go on to set up.
	if len(words) > 0 && slices.Contains([]string{"schedule", "trigger", "trust"}, words[0]) {
		return invalid("argv", "run that by hand", "a job cannot run `oats %s`", words[0])
	}
	return nil
}

func checkURL(url string) error {
	const remedy = "give an http or https URL, or env:NAME for one with a secret in it, which you then set in $OATS_HOME_DIR/env"
	if name, hidden := strings.CutPrefix(url, urlFromEnv); hidden && environ.ValidName(name) {
		return nil
	} else if err := outbound.CheckURL(url); err != nil {
		return invalid("url", remedy, "%v", err)
	} else if strings.Contains(strings.Split(url, "/")[2], "@") {
		return invalid("url", remedy, "a password does not belong in %s", jobfile.Name)
	}
	return nil
}

// checkWake is asked before a spawn that is to save a wake job.
func checkWake(ctx context.Context, call *service.Call, wake events.Wake) (events.None, error) {
	wake.TZ = cmp.Or(wake.TZ, slots.HostZone(call.CallerEnv(ctx).Get("TZ")))
	return events.None{}, checkAction(events.Action{Wake: &wake}, slots.Zones{})
}
