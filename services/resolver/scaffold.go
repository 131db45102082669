package resolver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/soul"
)

// ownersFile, in a soul, maps each file that a soul-scaffold hook made to its capability.
const ownersFile = ".oats-scaffold-owners.json"

// scaffold is the soul-scaffold hooks that a soul is due.
type scaffold struct {
	client   *client.Client
	subject  events.HookSubject
	hooks    []events.BoundHook
	warnings []string
}

func (r *resolver) planScaffold(ctx context.Context, s site, draft soul.Draft) (*scaffold, error) {
	sc, err := r.openScope(s.contextOf(ctx, draft.Soul), s.dir)
	if err != nil {
		return nil, err
	}
	// A soul can be made before its runtime and its capabilities are approved.
	sc.lenient = true
	if _, err := sc.runtime(draft.Keys["runtime"]); err != nil {
		return nil, err
	}
	all, err := sc.activate(draft.Name, draft.Keys["type"])
	plan := &scaffold{client: r.Client, subject: events.HookSubject{
		Ref:  events.Ref{Instance: draft.Name, Home: draft.SoulDir(), Agent: draft.Name, Workspace: layout.Workspace(draft.Root)},
		Soul: draft.SoulDir(), Root: draft.Root, Repo: sc.context, Team: sc.chain.Team(),
	}, warnings: explain(sc.idleConfig(draft.Soul))}
	for _, a := range all {
		if _, has := a.found.Hooks[events.HookScaffold]; !has {
			continue
		}
		pending := slices.DeleteFunc(sc.unapproved(), func(item events.TrustItem) bool {
			return item.ID != a.ID && !strings.HasPrefix(item.ID, "setting:"+a.ID+":")
		})
		if len(pending) == 0 {
			plan.hooks = append(plan.hooks, events.BoundHook{CapabilityRuntime: a.runtime()})
		}
		for _, item := range pending {
			plan.warnings = append(plan.warnings, fmt.Sprintf("the soul-scaffold hook of %s was left out; to approve it, run `%s`", a.ID, item.Command))
		}
	}
	return plan, err
}

func (s *scaffold) run(ctx context.Context, call *service.Call) ([]string, error) {
	call.StepAside()
	for _, hook := range s.hooks {
		if err := call.Step("soul-scaffold hook "+hook.ID, func() error { return s.runOne(ctx, call, hook) }); err != nil {
			return nil, err
		}
	}
	return s.warnings, nil
}

// runOne lets a hook add files and change its own. Anything else is put back.
func (s *scaffold) runOne(ctx context.Context, call *service.Call, hook events.BoundHook) error {
	dir := s.subject.Soul
	owners := map[string]string{}
	if raw, err := os.ReadFile(filepath.Join(dir, ownersFile)); err == nil {
		_ = json.Unmarshal(raw, &owners) // If it is damaged, no hook owns anything.
	}
	before, err := snapshot(dir)
	if err != nil {
		return err
	}
	env, err := call.Env(ctx, "")
	if err != nil {
		return err
	}
	outcome, err := client.Ask(ctx, s.client, events.RunHook, events.HookRun{Event: events.HookScaffold, Subject: s.subject, Hook: hook, Env: call.ForSubprocess(env)})
	if err != nil {
		return err
	}
	s.warnings = append(s.warnings, outcome.Warnings(hook.ID)...)
	after, err := snapshot(dir)
	if err != nil {
		return err
	}
	for path, was := range before {
		if after[path] != was && owners[path] != hook.ID {
			return errors.Join(events.Errorf(events.CodeHookFailed, "the soul-scaffold hook of %s changed %s, which it does not own", hook.ID, path).
				WithRemedy("have the hook write only files of its own"), restore(dir, before, after))
		}
	}
	for path := range after {
		if _, existed := before[path]; !existed {
			owners[path] = hook.ID
		}
	}
	if len(owners) == 0 {
		return nil
	}
	return files.WriteJSON(filepath.Join(dir, ownersFile), owners)
}

// content is a file's bytes, or a link's target.
type content struct {
	mode fs.FileMode
	data string
}

func snapshot(dir string) (map[string]content, error) {
	all := map[string]content{}
	return all, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		c := content{mode: info.Mode()}
		if c.mode.IsRegular() {
			var raw []byte
			raw, err = os.ReadFile(filepath.Join(dir, path))
			c.data = string(raw)
		} else if c.mode&fs.ModeSymlink != 0 {
			c.data, err = os.Readlink(filepath.Join(dir, path))
		}
		all[path] = c
		return err
	})
}

func restore(dir string, before, after map[string]content) (err error) {
	for path, now := range after {
		if before[path] != now {
			err = errors.Join(err, os.Remove(filepath.Join(dir, path)))
		}
	}
	for path, was := range before {
		file := filepath.Join(dir, path)
		if after[path] == was {
			continue
		}
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o777)); was.mode.IsRegular() {
			err = errors.Join(err, files.Write(file, []byte(was.data), was.mode))
		} else {
			err = errors.Join(err, os.Symlink(was.data, file))
		}
	}
	return err
}
