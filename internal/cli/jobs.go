package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/jobfile"
	"oats.example/oats/pkg/events"
)

// jobCommands makes the commands of `oats schedule` or of `oats trigger`.
type jobCommands struct {
	*app
	trigger bool
}

func (j jobCommands) noun() string { return events.JobName{Trigger: j.trigger}.Noun() }

func (j jobCommands) ref(id string) (events.JobRef, error) {
	place, err := j.place()
	return events.JobRef{Place: place, JobName: events.JobName{ID: id, Trigger: j.trigger}}, err
}

// shared returns the commands that the two have in common.
func (j jobCommands) shared(addExample, updateExample string) []*cobra.Command {
	show := j.one("show", "Show its definition and its state", func(ctx context.Context, ref events.JobRef) error {
		return j.reportJob(ask(ctx, j.app, events.ShowJob, ref))
	})
	return []*cobra.Command{
		j.save("add", "Add a "+j.noun(), addExample), j.list(), show, j.history(),
		j.save("update", "Change the fields that the flags name, or with --file all of them", updateExample),
		j.toggle("enable", "Switch it on", true), j.toggle("disable", "Switch it off; what it has launched goes on", false), j.remove(),
	}
}

// one makes a command about the job that its argument names.
func (j jobCommands) one(name, short string, run func(context.Context, events.JobRef) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " ID", Short: short, Example: "  oats " + j.noun() + " " + name + " nightly", Args: arguments(1, 1, "the id of a "+j.noun()),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
			// Whatever goes wrong, the shell just gets no names.
			ref, _ := j.ref("")
			list, _ := ask(cmd.Context(), j.app, events.ListJobs, ref)
			for _, job := range slices.Concat(list.Schedules, list.Triggers) {
				ids = append(ids, oneLine(job.ID))
			}
			return ids, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := j.ref(args[0])
			if err != nil {
				return err
			}
			return run(cmd.Context(), ref)
		},
	}
}

func (j jobCommands) save(name, short, example string) (cmd *cobra.Command) {
	var o *jobOptions
	cmd = j.one(name, short, func(ctx context.Context, ref events.JobRef) error {
		req := events.SaveJobRequest{JobRef: ref, Update: name == "update"}
		if err := j.fillJob(cmd, o, &req); err != nil {
			return err
		}
		return j.reportJob(do(ctx, j.app, events.SaveJob, req))
	})
	cmd.Example, o = example, j.jobFlags(cmd, j.trigger)
	return cmd
}

func (j jobCommands) toggle(name, short string, enabled bool) *cobra.Command {
	return j.changes(j.one(name, short, func(ctx context.Context, ref events.JobRef) error {
		spec, _ := json.Marshal(events.Job{Enabled: &enabled}) // A flag always encodes.
		return j.reportJob(do(ctx, j.app, events.SaveJob, events.SaveJobRequest{JobRef: ref, Spec: spec, Update: true, Partial: true}))
	}))
}

func (j jobCommands) remove() *cobra.Command {
	var force bool
	cmd := j.one("remove", "Remove it, and the record of its runs", func(ctx context.Context, ref events.JobRef) error {
		return report(j.app, func(res events.JobRemoved) {
			j.out.line("Removed the %s %s.", j.noun(), strong(res.Removed))
		})(do(ctx, j.app, events.RemoveJob, events.JobRequest{JobRef: ref, Force: force}))
	})
	j.changes(cmd).Flags().BoolVar(&force, "force", false, "even while it runs; what it has launched goes on")
	return cmd
}

func (j jobCommands) list() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the " + j.noun() + "s of this workspace", Example: "  oats " + j.noun() + " list", Args: arguments(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ref, err := j.ref("")
			if err != nil {
				return err
			}
			return report(j.app, j.printList)(ask(cmd.Context(), j.app, events.ListJobs, ref))
		},
	}
}

func (j jobCommands) printList(list events.JobList) {
	jobs := slices.Concat(list.Schedules, list.Triggers)
	if len(jobs) == 0 {
		j.out.line("There are no %ss here. `oats %s add --help` has examples.", j.noun(), j.noun())
		return
	}
	rows := [][]styled{heading("ID", "STATE", "WHEN", "KIND", "LAST", "NEXT")}
	if j.trigger {
		rows[0] = rows[0][:5]
	}
	for _, job := range jobs {
		last := outcome(orZero(job.LastRun).Outcome)
		last.text = cmp.Or(last.text, "-")
		rows = append(rows, []styled{strong(job.ID), jobState(job), plain(jobfile.When(job.Job)), plain(job.Kind), last, plain(localTime(orZero(job.NextRun)))})
	}
	j.out.table("", rows)
	for _, job := range jobs {
		if job.Problem != nil {
			j.warnings([]string{job.ID + ": " + job.Problem.Explain()})
		}
	}
}

func (j jobCommands) history() *cobra.Command {
	return j.one("history", "Show its latest runs, newest first", func(ctx context.Context, ref events.JobRef) error {
		return report(j.app, j.printRuns)(ask(ctx, j.app, events.JobHistory, ref))
	})
}

func (a *app) printRuns(history events.RunHistory) {
	if len(history.Runs) == 0 {
		a.out.line("%s has not run yet.", strong(history.ID))
		return
	}
	rows := [][]styled{heading("DUE", "OUTCOME", "RUN", "")}
	for _, run := range history.Runs {
		rows = append(rows, []styled{plain(localTime(run.ScheduledFor)), outcome(run.Outcome), faint(run.ID), plain(describeRun(run))})
	}
	a.out.table("", rows)
}

func (a *app) reportJob(res events.JobResult, err error) error {
	return report(a, func(res events.JobResult) {
		a.warnings(res.Warnings)
		a.printJob(*cmp.Or(res.Schedule, res.Trigger))
	})(res, err)
}

func (a *app) printJob(job events.JobStatus) {
	var last, problem, secret string
	if run := job.LastRun; run != nil {
		last = strings.TrimSpace(fmt.Sprintf("%s, %s %s", localTime(run.ScheduledFor), run.Outcome, describeRun(*run)))
	}
	if job.Problem != nil {
		problem = job.Problem.Explain()
	}
	if job.Kind == events.JobWebhook {
		secret = "oats trigger secret " + job.ID
	}
	a.out.line("%s is %s.", strong(job.ID), jobState(job))
	a.out.facts("when", jobfile.When(job.Job), "what", jobfile.Does(job.Action), "next", join(job.NextRuns, localTime), "last", last, "secret", secret, "problem", problem)
}

func jobState(job events.JobStatus) styled {
	switch {
	case job.Problem != nil && job.Problem.Code != events.CodeUntrusted:
		return bad("invalid")
	case job.Disabled():
		return faint("off")
	case !job.Approved:
		return warn("not approved")
	case orZero(job.Attempt).Outcome == events.RunUnknown:
		return bad("waiting for reconcile")
	case job.Running:
		return good("running")
	}
	return good("on")
}

func outcome(o events.Outcome) styled {
	switch o {
	case events.RunFailed, events.RunUnknown, events.RunInvalid:
		return bad(string(o))
	case events.RunSkipped, events.RunMissed, events.RunStopped:
		return warn(string(o))
	}
	return plain(string(o))
}

func describeRun(run events.Run) string {
	parts := []string{run.Instance, run.Reason, run.Error}
	if run.CatchUp {
		parts = append(parts, "to catch up")
	}
	if run.More > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", run.More))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("Mon 2006-01-02 15:04 MST")
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }
