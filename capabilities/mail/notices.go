package mail

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// farewell is kept from a child's retire hook, while its home still names its parent, until it is gone.
type farewell struct {
	Child  address `json:"child"`
	Parent string  `json:"parent"`
}

func farewellFile(r *kit.Run) (string, error) {
	dir, err := r.StateDir("farewells")
	return filepath.Join(dir, events.Key(r.Home())+".json"), err
}

// atRetire hands unread mail to the operator. The retire of a capability's agent is no news to its parent.
// It only warns of what it cannot do, since the letters stay on disk.
func atRetire(ctx context.Context, r *kit.Run) (any, error) {
	in, _ := instancefile.Read(r.Home()) // A damaged home names no parent, but may have mail.
	moved, err := handOver(ctx, r)
	if file, unmade := farewellFile(r); unmade != nil {
		err = errors.Join(err, unmade)
	} else if in.ParentInstance != "" && in.Kind != events.KindCapability {
		err = errors.Join(err, stored.Save(file, farewell{addressOf(in), in.ParentInstance}))
	} else {
		err = errors.Join(err, files.Remove(file)) // A spawn of this name that was undone leaves one.
	}
	if moved > 0 {
		err = errors.Join(fmt.Errorf("its unread mail (%d) went to the operator; `oats mail inbox` lists it", moved), err)
	}
	if err != nil {
		return kit.Answer{Warning: err.Error()}, nil //nolint:nilerr // See above.
	}
	return kit.Answer{}, nil
}

// handOver finds the boxes by the home's path alone. What the operator has already stays as it is.
func handOver(ctx context.Context, r *kit.Run) (moved int, err error) {
	heir, err := boxOf(ctx, r, address{})
	if err != nil {
		return 0, err
	}
	dir := filepath.Dir(string(heir))
	names, err := files.Subdirs(dir)
	for _, name := range names {
		if !strings.HasPrefix(name, events.Key(r.Home())+"-") {
			continue
		}
		unread, damaged := box(filepath.Join(dir, name)).list(false)
		err = errors.Join(err, damaged)
		for _, l := range slices.DeleteFunc(unread, func(l letter) bool { return l.Notice || files.Exists(heir.file(l.ID)) }) {
			if err := heir.put(l); err != nil {
				return moved, err
			}
			moved++
		}
	}
	return moved, err
}

// notify tells a parent of its child, if the parent is still there.
func notify(ctx context.Context, r *kit.Run, child address, parent, subject, body string) error {
	to, err := lookUp(ctx, r, parent)
	if err == nil {
		_, err = post(ctx, r, r.Env.Get("OATS_EVENT_ID"), letter{Sender: child, Subject: child.Name + " " + subject, Body: body, Notice: true}, to)
	}
	if errors.Is(err, codeUnknownRecipient) {
		return nil
	}
	return err
}

// onSession says nothing of a stop that is part of a retire.
func onSession(ctx context.Context, r *kit.Run) (any, error) {
	in, err := instancefile.Read(r.Home())
	if err != nil || in.ParentInstance == "" {
		return kit.Answer{}, nil //nolint:nilerr // It has retired, or has nobody to tell.
	}
	session, err := kit.Event[events.SessionChanged](r)
	if err != nil {
		return nil, err
	} else if session.State == events.StateNeedsInput {
		return kit.Answer{}, notify(ctx, r, addressOf(in), in.ParentInstance, "needs input", "See what it asks with `oats logs "+in.Instance+"`.")
	}
	if session.Requested {
		all, err := r.Instances(ctx)
		if err != nil || !slices.ContainsFunc(all, func(now events.InstanceStatus) bool { return now.Home == in.Home && now.Busy != events.Retire.Name }) {
			return kit.Answer{}, err
		}
	}
	subject := "stopped"
	if session.ExitCode != nil {
		subject += fmt.Sprintf(" with exit code %d", *session.ExitCode)
	}
	return kit.Answer{}, notify(ctx, r, addressOf(in), in.ParentInstance, subject, "That does not say whether its task succeeded. See `oats logs "+in.Instance+"`.")
}

func onRetired(ctx context.Context, r *kit.Run) (any, error) {
	file, err := farewellFile(r)
	if err != nil || !files.Exists(file) {
		return kit.Answer{}, err
	}
	last, err := stored.Load[farewell](file)
	retired, unread := kit.Event[events.Retired](r)
	if err = errors.Join(err, unread); err != nil {
		return nil, err
	}
	body := "It left no unsaved work."
	if retired.WorkRecovery != nil {
		body = "What it had not committed is in " + retired.WorkRecovery.Path + "."
	}
	if err := notify(ctx, r, last.Child, last.Parent, "retired", body); err != nil {
		return nil, err
	}
	return kit.Answer{}, files.Remove(file)
}
