package resolver

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/change"
	"oats.example/oats/services/resolver/packages"
)

// editTries is how often a command starts over when a file changed under it.
const editTries = 10

// edit is a command that changes a workspace's files. It only collects the
// changes; [edit.commit] makes them together. Its exported fields are its journal.
//
// After a crash: before Ready, nothing but stages exists, and the command runs
// again; from Ready on, the changes are finished and Result is the answer.
type edit struct {
	*resolver `json:"-"`
	call      *service.Call

	change.Set
	// Approve holds what the user is setting, which needs no second approval.
	Approve []events.TrustItem `json:"approve,omitempty"`
	Ready   bool               `json:"ready,omitempty"`
	// Result is unset while the command has more to do.
	Result json.RawMessage `json:"result,omitempty"`
}

// handleEdit registers a command whose prepare fills an [edit].
func handleEdit[Req, Res any](r *resolver, command events.Command[Req, Res], key func(Req) string, prepare func(*edit, context.Context, Req) (Res, error)) {
	run := func(ctx context.Context, call *service.Call, req Req) (res Res, err error) {
		for range editTries {
			e := &edit{resolver: r, call: call}
			if res, err = prepare(e, ctx, req); err == nil {
				err = e.commit(res)
			}
			if err = errors.Join(err, e.Clean()); !errors.Is(err, events.CodeEditConflict) {
				break
			}
		}
		return res, err
	}
	resume := func(call *service.Call, req Req, state json.RawMessage) (func(context.Context) (Res, error), error) {
		e := &edit{resolver: r, call: call}
		if err := json.Unmarshal(state, e); err != nil {
			return nil, err
		}
		var failure error
		if e.Ready {
			failure = e.apply()
		}
		return func(ctx context.Context) (res Res, err error) {
			if err := errors.Join(failure, e.Clean()); err != nil {
				return res, err
			} else if e.Result == nil {
				return run(ctx, call, req)
			}
			return res, json.Unmarshal(e.Result, &res)
		}, nil
	}
	service.Handle(r.Service, command, service.Handler[Req, Res]{Run: run, Recover: resume, Key: key})
}

// commit makes the changes collected so far. A nil result says that more will follow.
func (e *edit) commit(result any) (err error) {
	if len(e.Swaps)+len(e.Writes)+len(e.Approve) == 0 {
		return nil
	}
	if result != nil {
		if e.Result, err = json.Marshal(result); err != nil {
			return err
		}
	}
	e.editing.Lock()
	defer e.editing.Unlock()
	if err := e.Check(); err != nil {
		return err
	}
	e.Ready = true
	if err := e.call.Journal(e); err != nil {
		return err
	}
	return e.call.Step("change files", e.apply)
}

// apply journals its end, since another command may change the same files before this one has its receipt.
func (e *edit) apply() error {
	err := e.trust.Set(e.Approve, true)
	if err == nil {
		err = e.Apply()
	}
	if e.Set, e.Approve, e.Ready = (change.Set{Stages: e.Stages}), nil, false; err != nil {
		e.Result = nil
	}
	_ = e.call.Journal(e) // Applying it again is harmless.
	return err
}

// fetcher makes a stage in a level, from which trees can be renamed into its store.
func (e *edit) fetcher(ctx context.Context, level string) (*packages.Fetcher, error) {
	env, err := e.call.Env(ctx, "")
	if err != nil {
		return nil, err
	}
	stage := filepath.Join(level, ".oats-stage-"+events.NewID())
	e.Stages = append(e.Stages, stage)
	if err := e.call.Journal(e); err != nil {
		return nil, err
	} else if err := os.Mkdir(stage, 0o777); err != nil {
		return nil, events.Errorf(events.CodeBadArgs, "cannot write in %s: %v", level, err).WithRemedy("check its permissions and its disk")
	}
	f := &packages.Fetcher{Stage: stage, Dir: level, Env: e.call.ForSubprocess(env), Step: e.call.Step}
	return f, os.WriteFile(filepath.Join(stage, ".gitignore"), []byte("*\n"), 0o666)
}

// write gives a file below a level new content. A link that a clone brought must not lead it elsewhere.
func (e *edit) write(level, rel string, content func(before []byte) []byte) error {
	path, err := below(level, rel)
	if err != nil {
		return err
	}
	before, err := change.Read(path)
	e.Writes = append(e.Writes, change.Write{Path: path, Before: before, After: content(before)})
	return err
}

func exactly(content []byte) func([]byte) []byte { return func([]byte) []byte { return content } }

func below(level, rel string) (string, error) {
	path := files.Canonical(filepath.Join(level, rel))
	if !files.Within(level, path) {
		return "", events.Errorf(events.CodePathEscape, "a link leads %s out of %s, to %s", rel, level, path).WithRemedy("replace the link")
	} else if strings.Contains(strings.ToLower(strings.TrimPrefix(path, level))+"/", "/.git/") {
		return "", events.Errorf(events.CodePathEscape, "a link leads %s into git's own files, to %s", rel, path).WithRemedy("replace the link")
	}
	return path, nil
}

// editYAML changes a file through an editor. A file that is a link stays one.
func (e *edit) editYAML(file string, code events.Code, alter func(*yamlfile.Editor)) (*yamlfile.Document, error) {
	path := files.Canonical(file)
	before, err := change.Read(path)
	if err != nil {
		return nil, err
	}
	editor := yamlfile.Edit(file, before, code)
	alter(editor)
	after, err := editor.Bytes()
	e.Writes = append(e.Writes, change.Write{Path: path, Before: before, After: after})
	return editor.Document(), err
}
