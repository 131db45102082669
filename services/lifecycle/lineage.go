package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// relate sets a new instance's lineage from the request, and returns its anchor, if it has one.
func (l *lifecycle) relate(ctx context.Context, req events.SpawnRequest, rec *record) (*record, error) {
	relation, name, err := relationOf(req)
	if rec.Relation, rec.SpawnOrigin = relation, "operator"; err != nil || name == "" && rec.Work != events.WorkAttached {
		return nil, err
	}
	r, err := l.teamOf(ctx, *rec)
	if err != nil {
		return nil, err
	}
	var anchor record
	owner := slices.IndexFunc(r.instances, func(other *record) bool { return rec.Work == events.WorkAttached && ownsWork(*other, req, rec.WorkDir) })
	switch attached := rec.Work == events.WorkAttached; {
	case attached && relation != "" && relation != events.RelationChild:
		return nil, events.Errorf(events.CodeBadArgs, "an attached instance is always a child, and cannot be %s", relation).WithRemedy("leave out --relation")
	case attached && owner >= 0 && name != "" && name != r.instances[owner].name():
		return nil, events.Errorf(events.CodeBadArgs, "that tree belongs to %s, not to %s", r.instances[owner].name(), name).WithRemedy("leave out --parent")
	case attached && owner >= 0:
		anchor = *r.instances[owner]
	case name == "":
		return nil, events.Errorf(events.CodeBadArgs, "%s is no instance's work tree", req.WorkDir).WithRemedy("say whose helper this is with --parent")
	default:
		if anchor, err = r.anchor(name, req, rec.Root); err != nil {
			return nil, err
		}
	}
	rec.Relation, rec.RelativeTo, rec.SpawnOrigin = cmp.Or(relation, events.RelationChild), anchor.name(), "instance"
	switch {
	case rec.Relation == events.RelationChild:
		rec.ParentInstance = anchor.name()
	case rec.Relation == events.RelationParent:
		rec.Lineage = anchor.Lineage
	case anchor.ParentInstance != "":
		rec.ParentInstance = anchor.ParentInstance
	default:
		rec.SiblingInstance = anchor.name()
	}
	return &anchor, nil
}

// ownsWork reports whether --work-dir names the work of other: by its path, or by leading into its worktree.
func ownsWork(other record, req events.SpawnRequest, workDir string) bool {
	named := files.From(req.Dir, req.WorkDir)
	return filepath.Join(files.Canonical(filepath.Dir(named)), filepath.Base(named)) == other.work() || files.Within(other.work(), workDir)
}

func relationOf(req events.SpawnRequest) (relation, anchor string, err error) {
	relations := []string{events.RelationChild, events.RelationSibling, events.RelationParent, events.RelationUnrelated}
	switch needsAnchor := req.Relation != "" && req.Relation != events.RelationUnrelated; {
	case req.Relation != "" && !slices.Contains(relations, req.Relation):
		err = events.Errorf(events.CodeBadArgs, "there is no relation %q", req.Relation).WithRemedy("%s", suggest.OneOf(req.Relation, relations))
	case req.Parent != "" && (req.Relation != "" || req.RelativeTo != ""):
		err = events.Errorf(events.CodeBadArgs, "--parent is short for --relation child --relative-to").WithRemedy("give one or the other")
	case req.Parent != "":
		return events.RelationChild, req.Parent, nil
	case needsAnchor != (req.RelativeTo != ""):
		err = events.Errorf(events.CodeBadArgs, "--relative-to goes with --relation child, sibling or parent").WithRemedy("give both, or neither")
	}
	return req.Relation, req.RelativeTo, err
}

// anchor finds the instance that a new one in root relates to. Links are kept
// by name, so the name must lead back to it from there.
func (r roster) anchor(name string, req events.SpawnRequest, root string) (record, error) {
	matches := r.named(name)
	if req.RelativeRoot != "" {
		chosen := files.Canonical(files.From(req.Dir, req.RelativeRoot))
		matches = slices.DeleteFunc(matches, func(rec record) bool { return rec.Root != chosen && layout.Workspace(rec.Root) != chosen })
	}
	notFound := events.CodeRelativeNotFound
	if req.Parent != "" {
		notFound = events.CodeParentNotFound
	}
	if len(matches) == 0 {
		return record{}, events.Errorf(notFound, "there is no instance %q to relate to", name).WithRemedy("%s", r.suggest(name))
	} else if len(matches) > 1 {
		return record{}, events.Errorf(events.CodeRelativeAmbiguous, "%q names %s", name, homesOf(matches)).WithRemedy("choose one with --relative-root")
	}
	if back := r.resolve(name, root); len(back) != 1 || back[0].Home != matches[0].Home {
		return record{}, events.Errorf(events.CodeRelativeAmbiguous, "from %s, the name %q means %s", root, name, homesOf(back)).
			WithRemedy("relate to an instance whose name is unique in the team")
	}
	return matches[0], nil
}

// relink sets an instance's lineage, in our record and in its instance.json.
func (l *lifecycle) relink(home string, lineage events.Lineage) error {
	return l.amend(home, func(rec *record) { rec.Lineage = lineage }, map[string]any{"parentInstance": lineage.ParentInstance, "siblingInstance": lineage.SiblingInstance})
}

// mendLineage removes the links to an instance that is going. Those who had
// one inherit its own links, where they have none.
func (l *lifecycle) mendLineage(ctx context.Context, gone record) ([]events.Relink, error) {
	// Two retires side by side must each see what the other has mended.
	l.lineage.Lock()
	defer l.lineage.Unlock()
	r, err := l.teamOf(ctx, gone)
	if listed := r.at(gone.Home); listed != nil {
		gone = *listed
	} else {
		r.instances = append(r.instances, &gone)
	}
	var mended []events.Relink
	for _, rec := range r.instances {
		if rec.Home == gone.Home || rec.ParentInstance != gone.name() && rec.SiblingInstance != gone.name() ||
			!slices.ContainsFunc(r.resolve(gone.name(), rec.Root), func(meant record) bool { return meant.Home == gone.Home }) {
			continue
		}
		inherit := func(own, theirs string) string {
			if own != "" && own != gone.name() {
				return own
			} else if theirs == rec.name() {
				return ""
			}
			return theirs
		}
		lineage := events.Lineage{ParentInstance: inherit(rec.ParentInstance, gone.ParentInstance), SiblingInstance: inherit(rec.SiblingInstance, gone.SiblingInstance)}
		err = errors.Join(err, l.relink(rec.Home, lineage))
		mended = append(mended, events.Relink{Instance: rec.name(), Lineage: lineage})
	}
	return mended, err
}
