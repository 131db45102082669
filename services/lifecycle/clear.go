package lifecycle

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/recovery"
	"oats.example/oats/services/lifecycle/unsaved"
)

// clear takes away the home, or with KeepHome only its worktree's files: into a
// recovery if anything there is unsaved, else into the trash. Either is one rename.
//
// It looks afresh whenever the directory is still in place, since someone may
// have worked in it while the daemon was down.
func (j *job) clear(ctx context.Context, s unsaved.Subject) error {
	source := j.Rec.Home
	if s.KeepHome {
		source = j.Rec.work()
	}
	if j.Saving != nil {
		if err := j.endSaving(ctx); err != nil {
			return err
		}
	}
	if len(j.Saved) > 0 && !files.Exists(source) {
		return nil
	}
	if j.Findings = unsaved.Find(ctx, j.git, s); len(j.Findings.Classes) > 0 {
		j.Saving = recovery.Plan(j.Dir.Recoveries(), j.Rec.manifest(), s, j.Findings)
		err := j.journal()
		if err == nil {
			err = j.call.Step("save work", func() error { return j.Saving.Commit(ctx, j.git) })
		}
		if err := cmp.Or(j.endSaving(ctx), err); err != nil {
			return events.Errorf(events.CodePreserveFailed, "cannot save the work of %s, so nothing was deleted: %v", j.Rec.name(), err).
				WithRemedy("mend that, see that %s has room, and retire it again", j.Dir.Recoveries())
		}
	}
	return j.discard(source)
}

// endSaving finishes a recovery that is past its point of no return, and drops one that is not.
func (j *job) endSaving(ctx context.Context) error {
	saving := j.Saving
	if !saving.Committed() {
		j.Saving = nil
		return saving.Drop()
	}
	if err := saving.Finish(ctx, j.git, j.discard); err != nil {
		j.warn("all the files are in %s, but it could not be put in order: %v", saving.Path, err)
	}
	j.Saving, j.Saved = nil, append(j.Saved, events.WorkRecovery{Path: saving.Path, Classes: saving.Manifest.Classes})
	return nil
}

// discard makes a directory vanish at once, and deletes it after the receipt.
func (j *job) discard(path string) error {
	files.OpenUp(path)
	trash := filepath.Join(j.Dir.Trash(), events.NewID())
	if err := os.Rename(path, trash); err == nil {
		j.call.OnSettled(func() { j.deleteLater(trash) })
		return nil
	}
	return deleteInPlace(path)
}

// deleteInPlace first gives a directory a name that nothing lists, so that it is never seen in part.
func deleteInPlace(path string) error {
	aside := filepath.Join(filepath.Dir(path), ".oats-trash-"+events.Key(path))
	if err := files.RemoveTree(aside); err != nil {
		return err
	}
	if err := os.Rename(path, aside); files.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return files.RemoveTree(aside)
}

func (l *lifecycle) deleteLater(path string) {
	l.Go(func() {
		if err := files.RemoveTree(path); err != nil {
			l.Log.Warn("cannot empty the trash", zap.Error(err))
		}
	})
}

func (l *lifecycle) emptyTrash() error {
	entries, err := os.ReadDir(l.Dir.Trash())
	for _, entry := range entries {
		l.deleteLater(filepath.Join(l.Dir.Trash(), entry.Name()))
	}
	return err
}
