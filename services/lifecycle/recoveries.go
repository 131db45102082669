package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/recovery"
)

// settledRecoveries leaves out those that a retire is still making.
func (l *lifecycle) settledRecoveries() ([]recovery.Recovery, error) {
	all, err := recovery.List(l.Dir.Recoveries())
	return slices.DeleteFunc(all, func(r recovery.Recovery) bool { return l.registry.saving(r.ID(), r.CreatedAt) }), err
}

// findRecovery takes an id, a path, or the name of an instance that has only one.
func (l *lifecycle) findRecovery(id string) (recovery.Recovery, error) {
	all, err := l.settledRecoveries()
	matches := slices.DeleteFunc(all, func(r recovery.Recovery) bool {
		return id == "" || r.ID() != id && r.Path != strings.TrimSuffix(id, "/") && r.Instance != id
	})
	ids := make([]string, len(matches))
	for i, match := range matches {
		ids[i] = match.ID()
	}
	switch {
	case err != nil:
		return recovery.Recovery{}, err
	case len(matches) == 0:
		return recovery.Recovery{}, events.Errorf(events.CodeUnknownRecovery, "there is no recovery %q", id).WithRemedy("`oats recover list` shows them")
	case len(matches) > 1:
		return recovery.Recovery{}, events.Errorf(events.CodeUnknownRecovery, "%s has several recoveries", id).WithRemedy("choose one of %s", strings.Join(ids, ", "))
	}
	return matches[0], nil
}

func (l *lifecycle) listRecoveries(_ context.Context, _ *service.Call, req events.RecoverySelection) (events.RecoveryList, error) {
	list := events.RecoveryList{Recoveries: []events.Recovery{}}
	selected, err := l.settledRecoveries()
	if len(req.IDs) > 0 {
		selected = make([]recovery.Recovery, len(req.IDs))
	}
	for i := 0; i < len(req.IDs) && err == nil; i++ {
		selected[i], err = l.findRecovery(req.IDs[i])
	}
	if err != nil {
		return list, err
	}
	for _, r := range selected {
		if req.OlderThanSecs <= 0 || time.Since(r.CreatedAt).Seconds() > float64(req.OlderThanSecs) {
			list.Recoveries = append(list.Recoveries, r.Describe(req.Measure))
		}
	}
	return list, nil
}

// prune journals its selection, so that after a crash it takes no recovery that has been made since.
func (l *lifecycle) prune(ctx context.Context, call *service.Call, req events.RecoverySelection) (events.RecoveryList, error) {
	list, err := l.listRecoveries(ctx, call, req)
	for i := 0; i < len(list.Recoveries) && err == nil; i++ {
		if r := recovery.Read(list.Recoveries[i].Path); errors.Is(r.Err, events.CodeNewerFormat) {
			err = r.Err
		}
	}
	if err == nil {
		_ = call.Journal(list) // A full disk is the very reason to prune.
		err = l.deleteRecoveries(call, list)
	}
	return list, err
}

func (l *lifecycle) recoverPrune(call *service.Call, _ events.RecoverySelection, state json.RawMessage) (func(context.Context) (events.RecoveryList, error), error) {
	var list events.RecoveryList
	err := json.Unmarshal(state, &list)
	return func(context.Context) (events.RecoveryList, error) { return list, l.deleteRecoveries(call, list) }, err
}

func (l *lifecycle) deleteRecoveries(call *service.Call, list events.RecoveryList) (err error) {
	call.StepAside()
	for _, r := range list.Recoveries {
		unlock := l.recoveries.Lock(r.Path) // A restore may be reading it.
		err = errors.Join(err, deleteInPlace(r.Path))
		unlock()
	}
	return err
}
