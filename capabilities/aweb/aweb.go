// Package aweb is oats.aweb, the messaging layer on the aweb service. It has
// the aw program mint an identity for each instance, and delete it again.
package aweb

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

//go:embed assets
var assets embed.FS

const codeAweb events.Code = "E_AWEB_FAILED"

const (
	identityDir = ".aw"
	// bySession is the delivery in which aw's broker types into the session.
	bySession = "session"
	// noJSON is said of an aw that succeeded, and answered in text.
	noJSON = "it printed no JSON"
)

// Capability returns oats.aweb.
func Capability() kit.Capability {
	return kit.Capability{ID: "oats.aweb", Files: assets, Commands: map[string]kit.Command{
		"at-spawn": atSpawn, "at-retire": atRetire, "roster": roster, "members": members, "setup": setup,
	}}
}

// meta is what a spawn has done so far, and so what a retire must undo.
type meta struct {
	Team     string `json:"team,omitempty"`
	Alias    string `json:"alias,omitempty"`
	Delivery string `json:"delivery,omitempty"`
	Retained bool   `json:"retained,omitempty"`
	Source   string `json:"source,omitempty"`
	Lock     string `json:"lock,omitempty"`
}

// aw runs the program in a directory, and decodes its output if into is given.
func aw(ctx context.Context, r *kit.Run, dir string, into any, args ...string) error {
	out, err := proc.Run(ctx, proc.Cmd{Argv: append([]string{"aw"}, args...), Dir: dir, Env: r.Env, Limit: 16 << 20})
	if err == nil && into != nil && json.Unmarshal(out.Stdout, into) != nil {
		err = errors.New(noJSON)
	}
	if err != nil {
		return events.Errorf(codeAweb, "aw %s: %v", strings.Join(args[:min(len(args), 2)], " "), err).WithRemedy("`oats aweb setup` names the next step")
	}
	return nil
}

// findRoot returns the directory whose identity invites the others.
func findRoot(r *kit.Run) (string, error) {
	top := func(dir string) string {
		tree, _ := git.Find(dir)
		return tree.Top
	}
	context := cmp.Or(r.Env.Get("OATS_CONTEXT"), r.Place().Dir)
	home := cmp.Or(r.Home(), context)
	for _, dir := range []string{r.Env.Get("OATS_TEAM_SCOPE"), home, top(home), context, top(context), r.Env.Get("OATS_WORKSPACE")} {
		if dir != "" && files.IsDir(filepath.Join(dir, identityDir)) {
			return dir, nil
		}
	}
	return "", events.Errorf(codeAweb, "neither the team's directory nor the workspace holds %s", identityDir).WithRemedy("run `aw init` there")
}

// findTeam returns the root, and the id of the team that the config names or else aw has active.
func findTeam(ctx context.Context, r *kit.Run) (root, team string, err error) {
	name := cmp.Or(r.Env.Get("OATS_TEAM_ID"), r.Env.Get("OATS_TEAM_NAME"))
	if root, err = findRoot(r); err != nil || strings.Contains(name, ":") {
		return root, name, err
	}
	var list struct {
		Active      string `json:"active_team"`
		Memberships []struct {
			Team string `json:"team_id"`
		}
	}
	if err := aw(ctx, r, root, &list, "team", "list", "--json"); err != nil {
		return root, "", err
	} else if name == "" && list.Active != "" {
		return root, list.Active, nil
	}
	var matches []string
	for _, m := range list.Memberships {
		if strings.HasPrefix(m.Team, name+":") {
			matches = append(matches, m.Team)
		}
	}
	if len(matches) != 1 {
		return root, "", events.Errorf(codeAweb, "%d of the aweb teams in %s are named %q", len(matches), root, name).
			WithRemedy("set team.id in oats-config.yaml to one that `aw team list` shows")
	}
	return root, matches[0], nil
}

// atSpawn answers with its meta even when it fails, so that the rollback can undo what was done.
func atSpawn(ctx context.Context, r *kit.Run) (any, error) {
	var s struct {
		Delivery string
		Identity *seat
	}
	err := r.Settings(&s)
	m := &meta{Delivery: s.Delivery}
	answer := kit.Answer{Meta: m}
	if err == nil && s.Identity != nil {
		err = s.Identity.take(ctx, r, m)
	} else if err == nil {
		answer.Warning, err = mint(ctx, r, m)
	}
	if err == nil && m.Delivery == bySession {
		answer.Env = map[string]string{"AWEB_DELIVERY": bySession}
		args := []string{"wake", "register", "--home", r.Home(), "--identity-home", filepath.Join(r.Home(), identityDir), "--delivery", bySession}
		if backend := r.Env.Get("OATS_BACKEND"); backend != "" {
			args = append(args, "--backend", backend)
		}
		err = aw(ctx, r, r.Home(), nil, args...)
	} else if err == nil {
		answer.Launch = map[string]string{events.RuntimeClaude: "--dangerously-load-development-channels plugin:aweb-channel@awebai-marketplace"}
	}
	answer.Brief = fmt.Sprintf("On aweb you are %s, in the team %s. Run `aw` from your home.", m.Alias, m.Team)
	return answer, err
}

func mint(ctx context.Context, r *kit.Run, m *meta) (warning string, err error) {
	root, team, err := findTeam(ctx, r)
	if m.Team = team; err != nil {
		return "", err
	}
	var invite struct{ Token string }
	if err := aw(ctx, r, root, &invite, "team", "invite", "--team-id", team, "--json"); err != nil {
		return "", err
	} else if invite.Token == "" {
		return "", events.Errorf(codeAweb, "aw team invite gave no token").WithRemedy("see that the identity in %s may invite to %s", root, team)
	}
	millis, _ := strconv.Atoi(r.Env.Get("OATS_AWEB_JOIN_TIMEOUT_MS")) // What is no number is the default.
	joining, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(max(millis, 0))*time.Millisecond, 2*time.Minute))
	defer cancel()
	var joined struct {
		Team  string `json:"team_id"`
		Alias string
	}
	name := r.Env.Get("OATS_INSTANCE")
	if err := aw(joining, r, r.Home(), &joined, "team", "join", invite.Token, "--name", name, "--json"); err != nil {
		failure := events.Classify(err, codeAweb)
		failure.Message = strings.ReplaceAll(failure.Message, invite.Token, "(token)")
		return "", failure
	}
	if m.Alias, m.Team = cmp.Or(joined.Alias, name), cmp.Or(joined.Team, team); m.Team != team {
		warning = fmt.Sprintf("it joined %s, and not %s", m.Team, team)
	}
	return warning, aw(ctx, r, r.Home(), nil, "init", "--do-not-touch-agents-md")
}

func teamMembers(ctx context.Context, r *kit.Run) (list json.RawMessage, err error) {
	if _, err := r.Parse("aweb roster", 0, 0); err != nil {
		return nil, err
	}
	root, team, err := findTeam(ctx, r)
	if err != nil {
		return nil, err
	}
	// The flag's name differs between releases of aw.
	if err = aw(ctx, r, root, &list, "id", "team", "members", "--team-id", team, "--json"); err != nil && strings.Contains(err.Error(), "unknown flag") {
		err = aw(ctx, r, root, &list, "id", "team", "members", "--team", team, "--json")
	}
	return list, err
}

func roster(ctx context.Context, r *kit.Run) (any, error) {
	list, err := teamMembers(ctx, r)
	if err != nil {
		return nil, err
	}
	return kit.Bare{Value: list}, nil
}

func members(ctx context.Context, r *kit.Run) (any, error) {
	list, err := teamMembers(ctx, r)
	return kit.Page("Members", "", string(list)), err
}

type step struct {
	Next string `json:"next"`
}

func (s step) String() string { return s.Next }

// setup changes nothing.
func setup(ctx context.Context, r *kit.Run) (any, error) {
	if _, err := r.Parse("aweb setup", 0, 0); err != nil {
		return nil, err
	} else if _, installed := r.Env.LookPath("aw"); !installed {
		return step{"Install aw, the command line of aweb: https://github.com/awebai/aweb"}, nil
	}
	_, team, err := findTeam(ctx, r)
	if err != nil {
		return step{events.Classify(err, codeAweb).Explain()}, nil
	}
	return step{"Nothing is left to do: new instances join " + team + "."}, nil
}
