package resolver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

// draftSoul checks a request for a soul against what is there.
func draftSoul(ctx context.Context, req events.CreateRequest) (draft soul.Draft, s site, err error) {
	if s, err = locate(ctx, req.Place); err != nil {
		return draft, s, err
	}
	rootDir := s.root
	if rootDir == "" {
		if rootDir, err = root.Propose(ctx, s.dir); err != nil {
			return draft, s, err
		}
	}
	if len(req.Instructions) > soul.MaxInstructions {
		return draft, s, events.Errorf(events.CodeBadArgs, "the instructions are larger than the limit of 1 MiB").WithRemedy("move the detail into skills")
	}
	if req.Repo != "" {
		// The file is meant to be committed, so it holds no path of this machine.
		repo, err := s.repoFor(ctx, soul.Soul{Root: rootDir}, req.Repo)
		if err != nil {
			return draft, s, err
		}
		if req.Repo, err = filepath.Rel(layout.Workspace(rootDir), repo); err != nil {
			return draft, s, err
		}
	}
	if draft, err = soul.NewDraft(rootDir, req); err != nil {
		return draft, s, err
	}
	existing, exists := soul.Find(rootDir, draft.Name)
	switch {
	case !exists:
	case req.IfExists == events.KeepSoul, req.IfExists == events.RewriteSoul && existing.Kind == events.KindLocal && req.Local:
		draft.Dir = existing.Dir
	default:
		return draft, s, events.Errorf(events.CodeSoulExists, "the %s soul %q exists already, in %s", existing.Kind, draft.Name, existing.SoulDir()).
			WithRemedy("edit its files, or choose another name")
	}
	return draft, s, checkInside(draft.Soul)
}

func (r *resolver) create(ctx context.Context, call *service.Call, req events.CreateRequest) (events.CreateResult, error) {
	draft, s, err := draftSoul(ctx, req)
	if err != nil {
		return events.CreateResult{}, err
	}
	result := events.CreateResult{Agent: draft.Name, Kind: draft.Kind, Soul: draft.SoulDir()}
	fresh := !files.IsDir(draft.SoulDir())
	if !fresh && req.IfExists == events.KeepSoul {
		return result, nil
	}
	if s.root == "" {
		result.AgentsRoot = draft.Root
	}
	scaffold, err := r.planScaffold(ctx, s, draft)
	if err != nil {
		return result, err
	}
	if err = call.Journal(result); err == nil {
		err = call.Step("write soul", func() error { return r.writeSoul(draft) })
	}
	if err == nil {
		result.Warnings, err = scaffold.run(ctx, call)
	}
	if err != nil && fresh {
		return result, errors.Join(err, discardSoul(draft))
	} else if err != nil {
		return result, err
	}
	about := events.Ref{Agent: draft.Name, Workspace: layout.Workspace(draft.Root)}
	return result, call.Emit(ctx, events.SoulCreated{Ref: about, Kind: draft.Kind, Soul: draft.SoulDir()})
}

// writeSoul also approves a yolo that the user has just asked for.
func (r *resolver) writeSoul(draft soul.Draft) error {
	if draft.Yolo != nil && *draft.Yolo {
		if err := r.trust.Set([]events.TrustItem{trust.Yolo(layout.Workspace(draft.Root), draft.Name)}, true); err != nil {
			return err
		}
	}
	return draft.Write()
}

func discardSoul(draft soul.Draft) error {
	err := errors.Join(files.RemoveTree(draft.Staging()), files.RemoveTree(draft.SoulDir()))
	_ = os.Remove(draft.Dir) // It stays if it holds homes.
	return err
}

// recoverCreate keeps a soul that was written, since someone may have edited it since.
func (r *resolver) recoverCreate(call *service.Call, req events.CreateRequest, state json.RawMessage) (func(context.Context) (events.CreateResult, error), error) {
	var result events.CreateResult
	err := json.Unmarshal(state, &result)
	return func(ctx context.Context) (events.CreateResult, error) {
		if !files.IsDir(result.Soul) || req.IfExists == events.RewriteSoul {
			return r.create(ctx, call, req)
		}
		result.Warnings = append(result.Warnings, "the daemon was interrupted, so soul-scaffold hooks may not have finished")
		return result, nil
	}, err
}

// contextOf returns the directory whose config applies to a soul, even if it has no repository yet.
func (s site) contextOf(ctx context.Context, of soul.Soul) string {
	repo, _ := s.repoFor(ctx, of, "")
	return cmp.Or(repo, layout.Workspace(of.Root))
}
