// Package lifecycle owns instances from spawn to retire: their homes, work
// trees, records, lineage and saved work. Start with spawn.go and retire.go,
// which each list their steps.
//
// It handles the commands spawn, retire, retire-self, commit, land, restore and
// prune, and those that start, restart and stop a session. It answers the
// queries that find, list, preview, diff, browse or diagnose instances. It
// publishes oats.instance.spawned, committed, landed and retired.
package lifecycle

import (
	"context"
	"errors"
	"os"
	"sync"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/turns"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/commits"
	"oats.example/oats/services/lifecycle/worktree"
)

type lifecycle struct {
	*service.Service
	registry *registry
	repos    worktree.Repos
	commits  *commits.Watcher
	lineage  sync.Mutex
	// landings is keyed by repository and branch, and recoveries by path.
	landings, recoveries turns.Turns
}

// Register puts the lifecycle service's handlers on s, and catches up with the instances that are there.
func Register(ctx context.Context, s *service.Service) (err error) {
	l := &lifecycle{Service: s}
	service.Handle(s, events.Spawn, service.Handler[events.SpawnRequest, events.SpawnResult]{Run: l.spawn, Recover: l.recoverSpawn})
	service.Handle(s, events.Retire, service.Handler[events.RetireRequest, events.RetireResult]{
		Run: l.retire, Recover: l.recoverRetire, Key: func(req events.RetireRequest) string { return req.Home + " " + req.Instance },
	})
	service.Handle(s, events.RetireSelf, service.Handler[events.RetireRequest, events.DeferredRetire]{Run: l.retireSelf})
	service.Handle(s, events.Commit, service.Handler[events.CommitRequest, events.CommitResult]{Run: l.reportCommit})
	service.Handle(s, events.Land, service.Handler[events.LandRequest, events.LandResult]{Run: l.land, Recover: l.recoverLand})
	service.Handle(s, events.Restore, service.Handler[events.RestoreRequest, events.SpawnResult]{Run: l.restore, Recover: l.recoverRestore})
	service.Handle(s, events.Prune, service.Handler[events.RecoverySelection, events.RecoveryList]{Run: l.prune, Recover: l.recoverPrune})
	service.Answer(s, events.Query[events.RosterRequest, events.Encoded](events.Roster), l.status)
	service.Answer(s, events.Query[events.None, events.Encoded](events.Overview), l.overview)
	service.Answer(s, events.Settled, l.settled)
	service.Answer(s, events.PreviewSpawn, l.previewSpawn)
	service.Answer(s, events.Doctor, l.doctor)
	service.Answer(s, events.PreviewRetire, l.previewRetire)
	service.Answer(s, events.Diff, l.diff)
	service.Answer(s, events.Browse, l.browse)
	service.Answer(s, events.Recoveries, l.listRecoveries)
	l.registerSession()
	l.registerKin()

	if l.registry, err = openRegistry(s.Dir.Records()); err != nil {
		return err
	}
	if l.commits, err = commits.NewWatcher(ctx, s.Dir.Commits(), s.Log, l.announceCommit); err != nil {
		return err
	}
	for _, rec := range l.registry.all() {
		if err := l.watch(ctx, rec); err != nil {
			s.Log.Warn("cannot watch for commits", zap.String("home", rec.Home), zap.Error(err))
		}
	}
	scratch := s.Dir.Scratch(s.Name)
	return errors.Join(files.RemoveTree(scratch), os.MkdirAll(scratch, 0o700), os.MkdirAll(s.Dir.Trash(), 0o700), l.emptyTrash())
}
