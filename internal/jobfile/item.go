package jobfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// TrustItem returns what has to be approved for the entry to run: all of it but its dates.
func (e Entry) TrustItem(scope string) events.TrustItem {
	job := e.Job
	job.CreatedAt, job.UpdatedAt = "", ""
	raw, _ := json.Marshal(job) // It holds only text, numbers and flags.
	return events.TrustItem{
		ID: e.Item(), Scope: scope, Digest: fmt.Sprintf("sha256-%x", sha256.Sum256(raw)), Grants: Does(job.Action) + " " + When(job),
	}
}

// IsItem reports whether id is that of a schedule's or a trigger's item.
func IsItem(id string) bool {
	return strings.HasPrefix(id, events.JobName{}.Item()) || strings.HasPrefix(id, events.JobName{Trigger: true}.Item())
}

// When says in words when a job runs.
func When(job events.Job) string {
	if job.On == "" {
		return fmt.Sprintf("at %s (%s)", job.Cron, job.TZ)
	}
	words := "on " + job.On
	if job.Soul != "" {
		words += " of " + job.Soul
	}
	for _, field := range slices.Sorted(maps.Keys(job.Where)) {
		words += fmt.Sprintf(" where %s=%s", field, job.Where[field])
	}
	if job.Anywhere != nil && *job.Anywhere {
		words += " in any workspace"
	}
	return words
}

// Does says in words what a run does.
func Does(a events.Action) string {
	home := cmp.Or(a.Home, "the event's instance")
	switch a.Kind {
	case events.JobSpawn:
		words := fmt.Sprintf("spawns %s to %s", a.Agent, excerpt(a.Task))
		if a.Yolo != nil && *a.Yolo {
			words += " without asking for permission"
		}
		if a.Wake != nil {
			words += fmt.Sprintf(", wakes it at %s with %s,", a.Wake.Cron, excerpt(a.Wake.Message))
		}
		return words
	case events.JobCommand:
		return "runs " + shell.Join(a.Argv...)
	case events.JobWake:
		return fmt.Sprintf("wakes %s with %s", home, excerpt(a.Message))
	case events.JobOperation:
		return fmt.Sprintf("runs %s on %s", a.Operation, home)
	case events.JobWebhook:
		return "posts the event to " + a.URL
	case events.JobNotify:
		return "raises a desktop notice"
	}
	return "does nothing"
}

func excerpt(text string) string {
	const most = 60
	if runes := []rune(text); len(runes) > most {
		return fmt.Sprintf("%q and %d more characters", string(runes[:most]), len(runes)-most)
	}
	return fmt.Sprintf("%q", text)
}
