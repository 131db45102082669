package resolver

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/root"
	"oats.example/oats/services/resolver/soul"
)

// soulFor returns the soul that a spawn asks for. If that has to be written
// first, it also returns the request that does so.
func (s site) soulFor(ctx context.Context, req events.SpawnRequest) (soul.Draft, *events.CreateRequest, error) {
	if req.AdHoc {
		req.Soul = req.Runtime
	}
	found, exists, err := s.findSoul(req.Soul, !req.AdHoc)
	if err != nil {
		return soul.Draft{}, nil, err
	}
	create := events.CreateRequest{Name: req.Soul, Local: true, Instructions: req.Instructions, IfExists: events.RewriteSoul}
	switch {
	case req.Definition != "":
		create, err = soul.FromDefinition("the definition file", req.Soul, req.Definition)
		create.IfExists = events.RewriteSoul
	case req.Instructions != "":
	case exists:
		return soul.Draft{Soul: found}, nil, found.Err
	case req.AdHoc:
		create.Description, create.Work, create.IfExists = "Takes on any task that `oats run` is given.", events.WorkWorktree, events.KeepSoul
	default:
		create, err = s.importSoul(req.Soul)
	}
	if err != nil {
		return soul.Draft{}, nil, err
	}
	// A rewrite must not turn a work mode that cannot be read into the default.
	if found.Err != nil && cmp.Or(create.Work, req.Work, found.Keys["work"]) == "" && files.IsFile(found.InstructionsFile()) {
		return soul.Draft{}, nil, found.Err
	}
	// What neither the flags nor the definition say, a rewritten soul keeps.
	create.Place = events.Place{Dir: s.dir, Root: cmp.Or(found.Root, s.root)}
	create.Description, create.Type = cmp.Or(create.Description, found.Keys["description"]), found.Keys["type"]
	create.Runtime, create.Model = cmp.Or(req.Runtime, create.Runtime, found.Keys["runtime"]), cmp.Or(create.Model, found.Keys["model"])
	create.Work = cmp.Or(create.Work, req.Work, found.Keys["work"])
	if !req.AdHoc {
		create.Repo = cmp.Or(req.Repo, create.Repo, found.Keys["repo"])
	}
	draft, _, err := draftSoul(ctx, create)
	return draft, &create, err
}

// findSoul looks in the site's root and then, if asked, among its capabilities' agents and in the rest of its team.
func (s site) findSoul(name string, acrossTeam bool) (soul.Soul, bool, error) {
	if s.root != "" {
		if found, ok := soul.Find(s.root, name); ok {
			return found, true, nil
		}
	}
	if !acrossTeam {
		return soul.Soul{}, false, nil
	}
	if agent, exists, err := s.capabilityAgent(name); exists || err != nil {
		return agent, exists, err
	}
	_, roots, err := s.teamRoots()
	var matches []soul.Soul
	var dirs []string
	for _, dir := range roots {
		if found, ok := soul.Find(dir, name); ok {
			matches, dirs = append(matches, found), append(dirs, layout.Workspace(dir))
		}
	}
	if len(matches) > 1 {
		err = events.Errorf(events.CodeAmbiguousSoul, "the team has several souls named %q, in %s", name, strings.Join(dirs, " and ")).
			WithRemedy("choose one with --dir")
	} else if len(matches) == 1 {
		return matches[0], true, nil
	}
	return soul.Soul{}, false, err
}

func (s site) importSoul(name string) (events.CreateRequest, error) {
	file := soul.FindDefinition(s.dir, name)
	if file == "" {
		return events.CreateRequest{}, s.unknownSoul(name)
	}
	text, err := files.ReadText(file, soul.MaxInstructions)
	if err != nil {
		return events.CreateRequest{}, err
	}
	create, err := soul.FromDefinition(file, name, text)
	create.IfExists = events.KeepSoul
	return create, err
}

func (s site) unknownSoul(name string) error {
	if s.root == "" {
		return root.NotFound(s.dir)
	}
	return s.notInRoot(name)
}

// notInRoot offers a capability's agent only for a name that is close to it.
func (s site) notInRoot(name string) *events.Error {
	var own, agents []string
	for _, known := range soul.List(s.root) {
		own = append(own, known.Name)
	}
	for _, known := range s.capabilityAgents() {
		agents = append(agents, known.Name)
	}
	err := events.Errorf(events.CodeUnknownAgent, "there is no soul %q in %s", name, s.root)
	if nearest := suggest.Nearest(name, slices.Concat(own, agents)); nearest != "" {
		return err.WithRemedy("did you mean %q?", nearest)
	} else if len(own) == 0 {
		return err.WithRemedy("make it with `oats create`")
	}
	return err.WithRemedy("%s, or make it with `oats create`", suggest.OneOf(name, own))
}

// repoFor resolves the work repository: the flag, else the soul's, else the
// one that holds the workspace, else the one that the user is in.
func (s site) repoFor(ctx context.Context, of soul.Soul, flag string) (string, error) {
	workspace := layout.Workspace(of.Root)
	named := cmp.Or(flag, of.Keys["repo"])
	if named == "" {
		for _, dir := range []string{workspace, s.dir} {
			if tree, ok := git.Find(dir); ok {
				return root.Primary(ctx, tree.Top)
			}
		}
		return "", events.Errorf(events.CodeNoRepository, "%s is not in a git repository", s.dir).
			WithRemedy("go to a repository, or make one with `git init`; a spawn can also name one with --repo")
	}
	repo := files.Canonical(files.From(workspace, named))
	// A flag is read from where the user stands, if that makes it a repository.
	if near := files.Canonical(files.From(s.dir, flag)); flag != "" && files.Exists(filepath.Join(near, ".git")) {
		repo = near
	}
	if _, ok := git.Open(repo); !ok || !files.IsDir(repo) {
		return "", events.Errorf(events.CodeNoRepository, "%s is not a git repository", repo).
			WithRemedy("correct --repo, or `repo` in %s", of.File())
	}
	return repo, nil
}
