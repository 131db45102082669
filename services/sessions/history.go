package sessions

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/transcripts"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

// conversations lists those of a folder, which need no longer exist.
func (ss *sessions) conversations(ctx context.Context, call *service.Call, req events.HistoryRequest) (events.HistoryResult, error) {
	res := events.HistoryResult{Dir: files.Canonical(req.Dir), Conversations: []events.Conversation{}}
	if req.Runtime != "" && !slices.Contains(events.Runtimes(), req.Runtime) {
		return res, events.Errorf(events.CodeBadArgs, "the conversations of %q cannot be read", req.Runtime).WithRemedy("%s", suggest.OneOf(req.Runtime, events.Runtimes()))
	} else if !filepath.IsAbs(req.Dir) || req.Limit < 0 {
		return res, events.Errorf(events.CodeBadArgs, "cannot list %d conversations of %q", req.Limit, req.Dir).WithRemedy("give an absolute path, and a limit of 0 or more")
	}
	env, err := call.Env(ctx, "")
	if err != nil {
		return res, err
	}
	owners, canonical := ss.conversing(), map[string]string{}
	for _, c := range transcripts.List(ss.stores(ctx, env, req.Dir), time.Time{}) {
		if canonical[c.Dir] == "" {
			canonical[c.Dir] = files.Canonical(c.Dir)
		}
		if dir := canonical[c.Dir]; dir != res.Dir && (!req.Recursive || !files.Within(res.Dir, dir)) || req.Runtime != "" && c.Runtime != req.Runtime {
			continue
		} else if res.Total++; req.Limit > 0 && res.Total > req.Limit {
			continue
		}
		if owner, owned := owners[c.ID]; owned {
			c.Owner, c.Running = &owner.Ref, owner.Session.Running
		}
		c.Title = transcripts.Title(c.Transcript)
		res.Conversations = append(res.Conversations, c)
	}
	return res, nil
}

// stores adds to the harnesses' usual folders those that the config of dir gives them.
func (ss *sessions) stores(ctx context.Context, env environ.Env, dir string) []transcripts.Store {
	stores := transcripts.Stores(env)
	runtimes, _ := client.Ask(ctx, ss.Client, events.ResolveRuntimes, events.HarnessRef{Place: events.Place{Dir: dir}}) // A folder that is gone has no config.
	for _, r := range runtimes {
		for _, store := range append(transcripts.Stores(env.With(r.Options.Env)), transcripts.Flat("", r.Options.SessionDir)) {
			if store.Dir != "" && !slices.Contains(stores, store) {
				stores = append(stores, store)
			}
		}
	}
	return stores
}

// conversing returns the record of each session by the id of its conversation.
func (ss *sessions) conversing() map[string]holder.Record {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	records := map[string]holder.Record{}
	for _, s := range ss.all {
		if r := s.latest().Record; !records[r.Session.Conversation].Session.Running {
			records[r.Session.Conversation] = r
		}
	}
	return records
}
