package resolver

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/requires"
	"oats.example/oats/services/resolver/soul"
)

// doctor adds to a diagnosis what is on the disk, whether or not the config uses it.
func (r *resolver) doctor(ctx context.Context, call *service.Call, req events.DoctorRequest) (events.Diagnosis, error) {
	d, err := r.diagnose(ctx, call, req)
	if err != nil {
		return d, err
	}
	sc, err := r.openScope(d.Context, d.Context)
	if err != nil {
		return d, err
	}
	sv := &survey{site: site{dir: d.Context, root: d.Root, digests: r.digests}, here: sc, problems: d.Problems}
	d.Acquired, d.AdoptedTemplates = sc.acquired(), sv.adopted()
	list, err := r.listPackages(ctx, call, events.Place{Dir: d.Context})
	if sv.note(err); err != nil {
		d.LockError = new(problemOf(err))
	}
	d.Packages, d.MissingHostRequirements = list.Packages, []events.Requirement{}
	lacking, err := r.requirements(ctx, d.Context, lazyEnv(ctx, call))
	sv.note(err)
	for _, missing := range lacking {
		if !slices.ContainsFunc(d.MissingHostRequirements, func(known events.Requirement) bool { return known.ID == missing.ID }) {
			d.MissingHostRequirements = append(d.MissingHostRequirements, missing)
			sv.note(requires.Refusal(missing))
		}
	}
	if sv.root != "" {
		for _, one := range append(soul.List(sv.root), sv.capabilityAgents()...) {
			for _, typo := range one.Typos {
				sv.note(typo)
			}
		}
	}
	d.Problems = sv.problems
	return d, nil
}

func (s *scope) acquired() []events.AcquiredCapability {
	all := []events.AcquiredCapability{}
	for _, id := range s.catalog.IDs() {
		found := s.catalog.ByID[id]
		all = append(all, events.AcquiredCapability{ID: id, Version: found.Version, Layer: events.Optional(found.Layer), Origin: found.Origin(), Dir: found.Dir})
	}
	return all
}

func (sv *survey) adopted() []events.AdoptedTemplate {
	all := []events.AdoptedTemplate{}
	for _, level := range sv.here.chain {
		top := filepath.Join(level.Dir, adoptedTemplates)
		names, _ := fs.Glob(os.DirFS(top), "*/*/adoption.json") // Only a bad pattern is an error.
		for _, name := range names {
			var record adoption
			err := jsonfile.File{Path: filepath.Join(top, name), Code: events.CodeTemplateInvalid}.Read(&record)
			if sv.note(err); err == nil {
				all = append(all, events.AdoptedTemplate{
					Level: level.Dir, Package: record.Package, Template: record.Template, Version: record.Version, Source: record.Source,
					Base: filepath.Join(top, filepath.Dir(name), layout.Config),
				})
			}
		}
	}
	return all
}
