package sessions

import (
	"context"
	"os"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/transcripts"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
	"oats.example/oats/services/sessions/holder"
)

// findImport returns a past conversation, if it can be resumed and no other instance has it.
// An instance has its conversation until it is retired, since a stopped one would resume that.
func (ss *sessions) findImport(ctx context.Context, _ *service.Call, req events.ImportRequest) (events.Conversation, error) {
	stores := transcripts.Stores(req.Env)
	if req.SessionDir != "" {
		stores = append(stores, transcripts.Flat("", req.SessionDir))
	}
	past, err := transcripts.Find(stores, req.ID)
	if err != nil {
		return past, err
	}
	names, err := files.Subdirs(ss.Dir.Sessions())
	for _, name := range names {
		dir := holder.Dir(filepath.Join(ss.Dir.Sessions(), name))
		history, _ := stored.Load[holder.History](dir.File(holder.HistoryFile)) // Without one it has no conversation.
		if history.ID != past.ID || dir == ss.dirOf(req.Home) {
			continue
		}
		owner := history.Importer
		if record, err := dir.Load(); err == nil {
			owner = record.Ref
		}
		// `retire --keep-dir` leaves the session's files. One that lifecycle does not know yet is being spawned.
		if ref, err := client.Ask(ctx, ss.Client, events.FindSession, events.Target{Home: owner.Home}); err == nil && ref.Retiring && !ss.find(owner.Home).state().Running {
			continue
		}
		return past, events.Errorf(events.CodeConversationOwned, "the conversation %s is that of %s, in %s", past.ID, owner.Instance, owner.Home).
			WithRemedy("write to it with `%s`, or retire it first", shell.Join("oats", "send", owner.Instance))
	}
	check := harness.Conversation.CheckCopy
	if harness.For(past.Runtime).Adopt == nil {
		check = harness.Conversation.Check
	}
	if damage := check(harness.Conversation{ID: past.ID, Transcript: past.Transcript}); damage != nil {
		return past, events.Errorf(events.CodeHistoryLost, "cannot import the conversation %s: %v", past.ID, damage).WithRemedy("restore the file, or choose another")
	}
	return past, err
}

// importConversation makes a past conversation the one that an instance's first launch resumes.
func (ss *sessions) importConversation(ctx context.Context, call *service.Call, req events.ImportRequest) (events.None, error) {
	ss.importing.Lock()
	defer ss.importing.Unlock()
	past, err := ss.findImport(ctx, call, req)
	if adopt := harness.For(past.Runtime).Adopt; err == nil && adopt != nil {
		past.Transcript, err = adopt(past.Transcript, req.Home, req.SessionDir)
	}
	dir := ss.dirOf(req.Home)
	if err == nil {
		err = os.MkdirAll(string(dir), 0o700)
	}
	if err != nil {
		return events.None{}, err
	}
	history := holder.History{Conversation: harness.Conversation{ID: past.ID, Transcript: past.Transcript}, Begun: true, Importer: req.Ref}
	return events.None{}, stored.Save(dir.File(holder.HistoryFile), history)
}
