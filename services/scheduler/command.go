package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

const (
	commandTimeout = 300 * time.Second
	commandOutput  = 16 << 20
)

// envelope is an answer of `oats --json`, or of a provider. A few commands answer with a bare object.
type envelope struct {
	OK     *bool           `json:"ok"`
	Result json.RawMessage `json:"result"`
	Error  *events.Error   `json:"error"`
}

// named returns the instance in a result, whatever else that holds.
func (e envelope) named() (ref events.Ref) {
	_ = json.Unmarshal(e.Result, &ref)
	if ref.Instance == "" && ref.Home != "" {
		ref.Instance = filepath.Base(ref.Home)
	}
	return ref
}

func (f *firing) command(ctx context.Context) result {
	argv := append([]string{f.Program}, f.action.Argv[1:]...)
	end := slices.Index(append(argv, "--"), "--")
	if !slices.Contains(argv[:end], "--json") {
		argv = slices.Insert(argv, end, "--json")
	}
	cwd := cmp.Or(f.action.Cwd, f.req.Scope)
	if !files.IsDir(cwd) {
		return failed(events.Errorf(events.CodeScheduleInvalid, "cwd %s is not a directory", cwd))
	} else if err := f.offerEvent(); err != nil {
		return failed(err)
	} else if err := f.call.Journal(events.None{}); err != nil {
		return failed(err)
	}
	began := time.Now()
	out, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: cwd, Env: f.call.ForSubprocess(f.env), Timeout: commandTimeout, Limit: commandOutput})
	var answer envelope
	switch unreadable := json.Unmarshal(out.Stdout, &answer); {
	case unreadable != nil:
		return result{outcome: events.RunUnknown, err: errors.Join(errors.New("the command did not answer with one JSON object"), err)}
	case answer.Error != nil && !isSet(answer.OK) && !errors.Is(err, proc.ErrTimeout):
		return refused(answer.Error, false)
	case err != nil || answer.OK != nil && !*answer.OK:
		return result{outcome: events.RunUnknown, ref: answer.named(), err: errors.Join(errors.New("the command's answer and its exit do not agree"), err)}
	}
	return f.answered(ctx, cwd, answer.named(), began)
}

// answered follows the instance that an answer names, unless that is older than since, and so was not launched by the run.
func (f *firing) answered(ctx context.Context, dir string, named events.Ref, since time.Time) result {
	res := result{outcome: events.RunEnded, ref: named}
	if named.Instance+named.Home == "" {
		return res
	}
	ref, err := f.locate(ctx, dir, named)
	if errors.Is(err, events.CodeUnknownInstance) {
		return res
	} else if err != nil {
		return result{outcome: events.RunUnknown, ref: named, err: err}
	}
	res.ref = ref
	if instance, err := instancefile.Read(ref.Home); err != nil || !instance.CreatedAt.Before(since) {
		res.outcome, res.launched = events.RunLaunched, true
	}
	return res
}

// locate finds an instance by its home if that is known, else by its name.
func (sc *scheduler) locate(ctx context.Context, dir string, named events.Ref) (events.Ref, error) {
	target := events.Target{Place: events.Place{Dir: dir}, Home: named.Home}
	if named.Home == "" {
		target.Instance = named.Instance
	}
	return client.Ask(ctx, sc.Client, events.Locate, target)
}

// refused tells a clean failure from one that may have left something behind,
// and keeps any name that was answered.
func refused(e *events.Error, unconfirmed bool) result {
	var details struct {
		Unconfirmed  bool     `json:"unconfirmed"`
		RetainedHome string   `json:"retainedHome"`
		Envelope     envelope `json:"envelope"`
	}
	_ = json.Unmarshal(e.Details, &details) // Other details say nothing of this.
	if !unconfirmed && !details.Unconfirmed && details.RetainedHome == "" && e.Code != events.CodeUnconfirmed && e.Code != events.CodeDaemon {
		return failed(e)
	}
	res := result{outcome: events.RunUnknown, err: e, ref: details.Envelope.named()}
	if details.RetainedHome != "" {
		res.ref = events.Ref{Instance: filepath.Base(details.RetainedHome), Home: details.RetainedHome}
	}
	return res
}
