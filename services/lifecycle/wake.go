package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/slug"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// checkWake refuses a wake that could not be saved, before anything is made.
func (s *spawn) checkWake(ctx context.Context) error {
	if s.req.Wake == nil {
		return nil
	}
	_, err := client.Ask(ctx, s.Client, events.CheckWake, *s.req.Wake, client.WithEnv(s.callerEnv))
	return err
}

// saveWake has the scheduler save the job. The instance stays if that fails.
func (s *spawn) saveWake(ctx context.Context) error {
	wake := s.req.Wake
	spec, err := json.Marshal(events.Job{
		Enabled: wake.Enabled, Timing: events.Timing{Cron: wake.Cron, TZ: wake.TZ},
		Action: events.Action{Kind: events.JobWake, Home: s.Rec.Home, Message: wake.Message},
	})
	if err != nil {
		return err
	}
	s.call.StepAside()
	req := events.SaveJobRequest{JobRef: events.JobRef{Place: events.Place{Dir: layout.Workspace(s.Rec.Root), Root: s.Rec.Root}}, Spec: spec, Partial: true}
	var saved events.JobResult
	// Two long names can be the same once they are cut.
	name := "wake-" + slug.Of(s.Rec.name())
	for _, req.ID = range []string{fmt.Sprintf("%.40s", name), fmt.Sprintf("%.33s-%.6s", name, events.Key(s.call.ID))} {
		id := client.WithID(events.Key(s.call.ID + req.ID)[:16])
		if saved, err = client.Do(ctx, s.Client, events.SaveJob, req, id, client.CausedBy(s.call.ID), client.WithEnv(s.callerEnv)); !errors.Is(err, events.CodeScheduleExists) {
			break
		}
	}
	s.wakeJob, s.wakeFailure = saved.Schedule, events.Classify(err, events.CodeScheduleFailed)
	s.Warnings = append(s.Warnings, saved.Warnings...)
	return err
}

// mayHaveWakes spares a retire the question where no job has ever been set up.
func (r *retire) mayHaveWakes() bool { return files.Exists(jobfile.StateDir(r.Dir)) }

// removeWakes only warns: a wake job that stays finds no instance, and says so.
func (r *retire) removeWakes(ctx context.Context) error {
	removed, err := client.Ask(ctx, r.Client, events.RemoveWakes, r.Rec.ref())
	if r.Result.WakeSchedulesRemoved = removed; err != nil {
		r.warn("its wake jobs may be left: %v", err)
	}
	return nil
}
