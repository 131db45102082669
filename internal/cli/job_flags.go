package cli

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"oats.example/oats/pkg/events"
)

// ownInstance is the value of --wake for the instance that a trigger's event is about.
const ownInstance = "event"

// jobOptions are the flags of add and update.
type jobOptions struct {
	events.Job
	file, spec, taskFile, messageFile string
	command, wake, instance           string
	where                             []string
	catchUp, anywhere, notify         bool
	disabled                          bool
	yolo                              func() (*bool, error)
}

func (a *app) jobFlags(cmd *cobra.Command, trigger bool) *jobOptions {
	o, f := &jobOptions{}, cmd.Flags()
	f.SortFlags = false
	if trigger {
		f.StringVar(&o.On, "on", "", "the event `type`, or a family such as oats.session")
		f.StringVar(&o.Soul, "soul", "", "only the events of this `soul`")
		f.StringArrayVar(&o.where, "where", nil, "only those whose data has `FIELD=VALUE[,VALUE...]`")
		f.BoolVar(&o.anywhere, "anywhere", false, "also the events of other workspaces")
		f.IntVar(&o.Rate, "rate", 0, "skip what goes beyond this `number` of events a minute (default 30)")
		f.IntVar(&o.Rounds, "rounds", 0, "stop a loop through agents after this `number` of rounds (default 12)")
		f.StringVar(&o.URL, "webhook", "", "post the event to this `URL`, or to env:NAME")
		f.BoolVar(&o.notify, "notify", false, "raise a desktop notice")
	} else {
		f.StringVar(&o.Cron, "cron", "", "when, as a `line` of minute, hour, day of month, month and day of week")
		f.StringVar(&o.TZ, "tz", "", "the IANA `zone` (default this host's)")
		f.BoolVar(&o.catchUp, "catch-up", false, "run once for the slots that were missed")
	}
	f.StringVar(&o.Agent, "spawn", "", "spawn this `soul`")
	f.StringVar(&o.Task, "task", "", "what it is to do, as `text`")
	f.StringVar(&o.taskFile, "task-file", "", "the same, from a `file`")
	f.StringVar(&o.Purpose, "purpose", "", "a few `words` for its name (default the id)")
	f.StringVar(&o.Repo, "repo", "", "its `repository`")
	f.StringVar(&o.Runtime, "runtime", "", "its `harness`")
	f.StringVar(&o.Model, "model", "", "its `models`")
	f.StringVar(&o.Backend, "backend", "", "its session `backend`")
	o.yolo = yoloFlags(cmd)
	f.StringVar(&o.command, "command", "", "run this oats `command` here, with no shell")
	f.StringVar(&o.wake, "wake", "", "send a message to this `instance`, and start it if need be")
	f.StringVar(&o.Message, "message", "", "the `text` of the message")
	f.StringVar(&o.messageFile, "message-file", "", "the same, from a `file`")
	f.StringVar(&o.Operation, "operation", "", "run this operation, given as `LAYER:NAME`")
	f.StringVar(&o.instance, "instance", "", "the `name` or the home of the instance to run it on")
	f.BoolVar(&o.disabled, "disabled", false, "save it switched off")
	f.StringVar(&o.file, "file", "", "take the whole definition from this JSON `file`")
	f.StringVar(&o.spec, "spec-json", "", "the same, from `JSON` text")
	a.changes(cmd)
	return o
}

// fillJob puts the definition that the flags give into req.
func (a *app) fillJob(cmd *cobra.Command, o *jobOptions, req *events.SaveJobRequest) (err error) {
	var given []string
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if cmd.Root().PersistentFlags().Lookup(f.Name) == nil && f.Name != "request-id" {
			given = append(given, f.Name)
		}
	})
	switch {
	case len(given) == 0:
		return usageError(cmd, "%s needs flags that say when and what", cmd.Name())
	case cmd.Flags().Changed("file") || cmd.Flags().Changed("spec-json"):
		if err = exclusive(cmd, given...); err == nil {
			req.Spec, err = a.readJSON("file", o.file, "spec-json", o.spec)
		}
		return err
	}
	if err := cmp.Or(
		exclusive(cmd, "spawn", "command", "wake", "operation", "webhook", "notify"), exclusive(cmd, "wake", "instance"),
		exclusive(cmd, "task", "task-file"), exclusive(cmd, "message", "message-file"),
		a.readInto(&o.Task, "task-file", o.taskFile), a.readInto(&o.Message, "message-file", o.messageFile), o.condition(cmd), o.action(cmd, req),
	); err != nil {
		return err
	}
	req.Partial = true
	req.Spec, err = o.partialSpec(cmd.Flags(), req.Trigger)
	return err
}

// partialSpec also names the fields that the flags clear, which the JSON of a job leaves out.
func (o *jobOptions) partialSpec(flags *pflag.FlagSet, trigger bool) (json.RawMessage, error) {
	var fields map[string]any
	raw, err := json.Marshal(o.Job)
	if err := cmp.Or(err, json.Unmarshal(raw, &fields)); err != nil {
		return nil, err
	}
	for name, empty := range map[string]any{
		"tz": "", "soul": "", "rate": 0, "rounds": 0, "task": "", "purpose": "", "repo": "", "runtime": "", "model": "", "backend": "", "message": "",
	} {
		if flags.Changed(name) && fields[name] == nil {
			fields[name] = empty
		}
	}
	if trigger && cmp.Or(o.wake, o.instance) == ownInstance {
		fields["home"] = ""
	}
	return json.Marshal(fields)
}

func (o *jobOptions) condition(cmd *cobra.Command) error {
	ifGiven := func(flag string, value bool) *bool {
		if !cmd.Flags().Changed(flag) {
			return nil
		}
		return &value
	}
	o.CatchUp, o.Anywhere, o.Enabled = ifGiven("catch-up", o.catchUp), ifGiven("anywhere", o.anywhere), ifGiven("disabled", !o.disabled)
	o.Where = map[string]string{}
	for _, condition := range o.where {
		name, values, found := strings.Cut(condition, "=")
		if _, twice := o.Where[name]; !found || name == "" || twice {
			return events.Errorf(events.CodeBadArgs, "--where cannot be %q", condition).WithRemedy("name each field once, as in --where state=needs-input,error")
		}
		o.Where[name] = values
	}
	return nil
}

func (o *jobOptions) action(cmd *cobra.Command, req *events.SaveJobRequest) (err error) {
	for _, kind := range []string{events.JobSpawn, events.JobCommand, events.JobWake, events.JobOperation, events.JobWebhook, events.JobNotify} {
		if cmd.Flags().Changed(kind) {
			o.Kind = kind
		}
	}
	if o.Kind == "" && !req.Update {
		return events.Errorf(events.CodeScheduleInvalid, "kind: nothing says what %s is to do", req.ID).
			WithRemedy("add an action such as --spawn; `%s --help` lists them", cmd.CommandPath())
	}
	if req.Instance = cmp.Or(o.wake, o.instance); req.Trigger && req.Instance == ownInstance {
		req.Instance = ""
	}
	if o.Repo != "" && !filepath.IsAbs(o.Repo) {
		o.Repo = filepath.Join(req.Dir, o.Repo)
	}
	if o.Kind == events.JobCommand {
		o.Cwd = req.Dir
		if o.Argv, err = shlex.Split(o.command); err != nil {
			return events.Errorf(events.CodeScheduleInvalid, "argv: --command cannot be split into words: %v", err).WithRemedy("close its quotes")
		}
	}
	o.Yolo, err = o.yolo()
	return err
}

// readInto reads the file that a flag names, if it names one.
func (a *app) readInto(text *string, flag, path string) (err error) {
	if path != "" {
		*text, err = a.readFile(flag, path)
	}
	return err
}

// readJSON takes JSON from the file that one flag names, or from the text of another.
func (a *app) readJSON(fileFlag, path, textFlag, text string) (raw json.RawMessage, err error) {
	if err := a.readInto(&text, fileFlag, path); err != nil {
		return nil, err
	} else if path != "" {
		textFlag = fileFlag + " " + path
	}
	if err := json.Unmarshal([]byte(text), &raw); err != nil {
		return nil, events.Errorf(events.CodeScheduleInvalid, "--%s is not JSON: %v", textFlag, err).WithRemedy("docs/schedules.md has examples")
	}
	return raw, nil
}
