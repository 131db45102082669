package resolver

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/lock"
	"oats.example/oats/services/resolver/packages"
	"oats.example/oats/services/resolver/root"
)

// searchDepth is how far below a level others are looked for.
const searchDepth = 4

// levelsBelow lists top, then the directories below it that have a config or a lock. Homes are not entered.
func levelsBelow(top string) []string {
	levels, reached := []string{top}, []string{top}
	for range searchDepth {
		var next []string
		for _, dir := range reached {
			names, _ := files.Subdirs(dir) // What cannot be read holds no level of ours.
			for _, name := range names {
				if !slices.Contains([]string{layout.Agents, layout.LocalAgents, layout.Instances, "node_modules", "vendor"}, name) {
					next = append(next, filepath.Join(dir, name))
				}
			}
		}
		for _, dir := range next {
			if files.Exists(filepath.Join(dir, layout.Config)) || files.Exists(filepath.Join(dir, layout.Lock)) {
				levels = append(levels, dir)
			}
		}
		reached = next
	}
	return levels
}

// restore puts back each package whole or not at all, and goes on past one that fails.
func (e *edit) restore(ctx context.Context, req events.ReconcileRequest) (events.ReconcileResult, error) {
	result := events.ReconcileResult{BoundaryKind: "chain", Scopes: []events.RestoredScope{}, Requirements: []events.Requirement{}, Failures: []events.Artifact{}}
	var err error
	if result.Boundary, err = root.Dir(req.Dir); err != nil {
		return result, err
	}
	chain, err := config.Load(result.Boundary)
	if err != nil {
		return result, err
	}
	contexts := []string{result.Boundary}
	if team := chain.Team(); team != nil && team.Scope == result.Boundary {
		result.BoundaryKind, contexts = "team", levelsBelow(result.Boundary)
	} else if req.Recursive {
		result.BoundaryKind, contexts = "recursive", levelsBelow(result.Boundary)
	}
	levels := slices.Collect(files.Upward(result.Boundary))
	slices.Reverse(levels)
	for _, level := range append(levels, contexts[1:]...) {
		if files.Exists(filepath.Join(level, layout.Lock)) {
			scope := events.RestoredScope{Scope: level, Artifacts: e.restoreLevel(ctx, level)}
			result.Scopes = append(result.Scopes, scope)
			result.Failures = append(result.Failures, slices.DeleteFunc(slices.Clone(scope.Artifacts), func(a events.Artifact) bool { return a.Code == "" })...)
		}
	}
	if !req.NoRequirements {
		if err := e.meetRequirements(ctx, contexts, req.Accept, &result); err != nil {
			return result, err
		}
	}
	if len(result.Failures) == 0 {
		return result, nil
	}
	var causes []string
	for _, failure := range result.Failures {
		causes = append(causes, failure.ID+": "+failure.Reason)
	}
	for _, scope := range result.Scopes {
		for _, a := range scope.Artifacts {
			if a.Code == "" && a.Reason != "" {
				causes = append(causes, a.Reason)
			}
		}
	}
	return result, events.Errorf(events.CodeReconcileFailed, "%s", strings.Join(causes, "\n")).WithRemedy("mend that, then run `oats install` again").WithDetails(result)
}

func failedArtifact(a events.Artifact, err error) events.Artifact {
	e := events.Classify(err, events.CodeReconcileFailed)
	a.Status, a.Code, a.Reason = "failed", e.Code, e.Explain()
	return a
}

func (e *edit) restoreLevel(ctx context.Context, level string) []events.Artifact {
	l, err := lock.Read(level)
	if err != nil {
		return []events.Artifact{failedArtifact(events.Artifact{ID: layout.Lock, Kind: "lock", Level: level}, err)}
	}
	artifacts := []events.Artifact{}
	for _, id := range slices.Concat(capability.Names(l.Packages), capability.Names(l.Legacy)) {
		var needed []string
		first := len(artifacts)
		for _, name := range providedBy(l, id) {
			present, health, _ := e.digests.InStore(l, name)
			if artifacts = append(artifacts, events.Artifact{ID: name, Kind: "capability", Level: level, Status: "present", Dir: present.Dir}); health != events.HealthOK {
				needed, artifacts[len(artifacts)-1].Status = append(needed, name), "restored"
			}
		}
		if len(needed) == 0 {
			continue
		}
		in, err := e.installer(ctx, level)
		if err == nil {
			err = in.restorePackage(ctx, id, needed)
		}
		for i := first; i < len(artifacts); i++ {
			if err == nil {
				artifacts[i].Reason = in.saved[artifacts[i].ID]
			} else if slices.Contains(needed, artifacts[i].ID) {
				artifacts[i] = failedArtifact(artifacts[i], err)
			}
		}
		e.Swaps, e.Writes = nil, nil
	}
	return artifacts
}

func (in *installer) restorePackage(ctx context.Context, id string, needed []string) error {
	row, _ := lockedRow(in.lock, id)
	source, err := packages.Locked(row, in.lock.Level)
	if err != nil {
		return err
	}
	p, err := in.Fetch(ctx, source, row.Commit)
	if err != nil {
		return err
	} else if p.ID != id || p.Row.Integrity != row.Integrity {
		return events.Errorf(events.CodeIntegrityDrift, "%s no longer has what is locked", row.Source).WithRemedy("`oats update %s` moves the lock", id)
	}
	p.Row = row
	locked := providedBy(in.lock, id)
	if len(p.Capabilities) != len(locked) || slices.ContainsFunc(p.Capabilities, func(c packages.Capability) bool { return !slices.Contains(locked, c.ID) }) {
		return events.Errorf(events.CodeListMismatch, "%s has other capabilities than %s lists", id, in.lock.File()).WithRemedy("restore the lock from git, or run `oats update %s`", id)
	}
	for _, c := range p.Capabilities {
		if slices.Contains(needed, c.ID) {
			if err := in.takeCapability(ctx, p, c); err != nil {
				return err
			}
		}
	}
	if err := in.ignoreStore(); err != nil {
		return err
	}
	return in.commit(nil)
}
