package aweb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
)

// seat is an identity that exists already, and that one instance at a time may use.
type seat struct {
	Source   string
	TakeOver bool
}

// holder is the content of a seat's lock.
type holder struct {
	Home string `json:"home"`
}

func holderOf(lock string) string {
	var h holder
	raw, _ := os.ReadFile(lock) // A seat with no lock that can be read is free.
	_ = json.Unmarshal(raw, &h)
	return h.Home
}

func (s *seat) take(ctx context.Context, r *kit.Run, m *meta) error {
	if !filepath.IsAbs(s.Source) || !files.IsDir(s.Source) {
		return events.Errorf(codeAweb, "identity.source is %q", s.Source).WithRemedy("give the absolute path of a %s directory", identityDir)
	}
	lock := filepath.Join(filepath.Dir(filepath.Clean(s.Source)), ".aw-retained-seat.json")
	turn := flock.New(filepath.Dir(lock), flock.SetFlag(os.O_RDONLY))
	if err := turn.Lock(); err != nil {
		return err
	}
	defer turn.Close()
	if other := holderOf(lock); other != r.Home() && files.IsDir(other) && !s.TakeOver {
		return events.Errorf(codeAweb, "%s is using the identity in %s", filepath.Base(other), s.Source).WithRemedy("retire it first, or set identity.takeOver")
	}
	m.Retained, m.Source, m.Lock = true, s.Source, lock
	if err := errors.Join(files.WriteJSON(lock, holder{r.Home()}), files.Copy{}.Tree(s.Source, filepath.Join(r.Home(), identityDir))); err != nil {
		return err
	}
	for _, command := range []string{"workspace connect", "check --online", "heartbeat", "workspace status", "whoami"} {
		if err := aw(ctx, r, r.Home(), nil, strings.Fields(command)...); err != nil {
			return err
		}
	}
	m.Alias, m.Team = membership(r.Home())
	return nil
}

// membership reads the alias and team of the identity in a home, which are empty if there is none.
func membership(home string) (alias, team string) {
	fields := func(v yamlfile.Value) map[string]yamlfile.Value {
		all := map[string]yamlfile.Value{}
		for _, entry := range v.Entries() {
			all[entry.Key] = entry
		}
		return all
	}
	top := fields(yamlfile.Read(filepath.Join(home, identityDir, "workspace.yaml"), codeAweb).Value)
	if memberships := top["memberships"].Items(); len(memberships) > 0 {
		top = fields(memberships[0])
	}
	return top["alias"].Text(), top["team_id"].Text()
}

func atRetire(ctx context.Context, r *kit.Run) (any, error) {
	var m meta
	_ = json.Unmarshal([]byte(r.Env.Get("OATS_META")), &m) // Without it, the home still says who it was.
	home, answer := r.Home(), kit.Answer{}
	if m.Delivery == bySession && m.Alias != "" {
		if err := aw(ctx, r, ".", nil, "wake", "deregister", "--home", home); err != nil {
			answer.Warning = err.Error()
		}
	}
	not := func(reason string, err error) (any, error) {
		answer.Meta = map[string]any{"retired": false, "reason": reason}
		return answer, err
	}
	alias, _ := membership(home)
	switch alias = cmp.Or(m.Alias, alias); {
	case m.Retained:
		// The copy of the keys must not end up in a recovery. A seat that was taken over is no longer ours to free.
		err := files.RemoveTree(filepath.Join(home, identityDir))
		if holderOf(m.Lock) == home {
			err = errors.Join(err, files.Remove(m.Lock))
		}
		answer.Meta = map[string]any{"retired": true, "retained": true, "identityReleased": err == nil}
		return answer, err
	case alias == "":
		return not("nothing-to-delete", nil)
	case !files.IsDir(filepath.Join(home, identityDir)):
		return not("no-local-identity-key", events.Errorf(codeAweb, "the key of %s is gone", alias).WithRemedy("have the team's owner remove it"))
	}
	var deleted struct {
		Released bool   `json:"alias_released"`
		Reason   string `json:"alias_released_reason"`
	}
	err := aw(ctx, r, home, &deleted, "workspace", "delete", alias, "--json")
	if err != nil && strings.Contains(err.Error(), "unknown flag") {
		err = aw(ctx, r, home, nil, "workspace", "delete", alias)
	}
	if err != nil && !strings.HasSuffix(err.Error(), noJSON) {
		return not("self-delete-failed", err)
	}
	answer.Meta = map[string]any{"retired": true, "aliasReusable": deleted.Released, "aliasReason": events.Optional(deleted.Reason)}
	return answer, nil
}
