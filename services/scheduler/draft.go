package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/slots"
)

// draft is a job on its way to being saved.
type draft struct {
	*scheduler
	req   events.SaveJobRequest
	scope *scope
	root  string
	env   environ.Env
	// old is nil for a new job.
	old      *job
	job      events.Job
	warnings []string
}

func (d *draft) make(ctx context.Context) (err error) {
	if d.old, err = d.scope.find(d.req.JobName); err != nil && d.req.Update {
		return err
	} else if err == nil && !d.req.Update {
		return events.Errorf(events.CodeScheduleExists, "there is a %s %q already", d.req.Noun(), d.req.ID).
			WithRemedy("change it with `oats %s update %s`", d.req.Noun(), d.req.ID)
	}
	if err := d.merge(); err != nil {
		return err
	} else if err := d.complete(ctx); err != nil {
		return err
	} else if d.old != nil && d.req.Partial && string(d.req.Spec) == `{"enabled":false}` {
		return d.checkSwitchOff()
	} else if _, err := check(d.scope.Dir, jobfile.Entry{JobName: d.req.JobName, Job: d.job}, slots.Zones{}); err != nil {
		return err
	} else if err := d.checkNames(ctx); err != nil {
		return err
	}
	if d.old != nil && d.old.busy() != nil && identity(d.old.def.Action) != identity(d.job.Action) {
		busy := d.old.busy()
		busy.Code, busy.Message = events.CodeScheduleRunning, busy.Message+", so what it runs cannot change"
		return busy
	}
	return d.rehearse(ctx)
}

// checkSwitchOff lets even an invalid job be switched off, unless writing it would lose a part of its entry.
func (d *draft) checkSwitchOff() error {
	if !d.old.partial {
		return nil
	}
	return events.Classify(d.old.invalid, events.CodeScheduleInvalid).WithRemedy("it does not run as it is; mend it in %s, or remove it", jobfile.Path(d.scope.Dir))
}

// identity is what cannot change while a run is under way.
func identity(a events.Action) string {
	return strings.Join(append([]string{a.Kind, a.Agent, a.AgentsRoot, a.Repo, a.Purpose, a.Home, a.Cwd}, a.Argv...), "\x00")
}

// merge reads the spec, over the job as it is if the spec is only a part.
func (d *draft) merge() error {
	if err := jobfile.Decode("the spec", d.req.Spec, &d.job); err != nil || d.old == nil || !d.req.Partial {
		return err
	}
	if d.old.partial {
		d.warn("left out what could not be read: %v", d.old.invalid)
	}
	base := *d.old.def
	if d.job.Kind != "" && d.job.Kind != base.Kind {
		base.Action = events.Action{}
	}
	if d.job.Where != nil {
		base.Where = nil
	}
	// Going through JSON shares no pointer with the job that is running.
	raw, err := json.Marshal(base)
	d.job = events.Job{}
	return errors.Join(err, json.Unmarshal(raw, &d.job), json.Unmarshal(d.req.Spec, &d.job))
}

// complete fills in what the request leaves to us.
func (d *draft) complete(ctx context.Context) error {
	j, now := &d.job, d.clock.Now().Format(time.RFC3339)
	j.ID, j.Enabled, j.CreatedAt, j.UpdatedAt = cmp.Or(j.ID, d.req.ID), new(!j.Disabled()), now, now
	if d.old != nil {
		j.CreatedAt = cmp.Or(d.old.def.CreatedAt, now)
	}
	if d.req.Partial && !d.req.Trigger {
		j.TZ = cmp.Or(j.TZ, slots.HostZone(d.env.Get("TZ")))
	}
	// A path is written only where it says something, so that the file also works in another clone.
	if j.Kind == events.JobSpawn && (d.old == nil || d.old.def.Agent != j.Agent) && j.AgentsRoot == "" && d.root != filepath.Join(d.scope.Dir, layout.Agents) {
		j.AgentsRoot = d.root
	}
	if d.req.Partial && files.Canonical(j.Cwd) == d.scope.Dir {
		j.Cwd = ""
	}
	if d.req.Instance == "" {
		return nil
	}
	named := events.Ref{Instance: d.req.Instance}
	if strings.Contains(d.req.Instance, "/") {
		named.Home = files.From(d.req.Dir, d.req.Instance)
	}
	ref, err := d.locate(ctx, d.req.Dir, named)
	j.Home = ref.Home
	return inField("home", err)
}

// inField makes another service's refusal a mistake in a field.
func inField(field string, err error) error {
	if err == nil {
		return nil
	}
	return invalid(field, events.Classify(err, events.CodeScheduleInvalid).Remedy, "%v", err)
}

func (d *draft) warn(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}
