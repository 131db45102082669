package resolver

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/soul"
	"oats.example/oats/services/resolver/trust"
)

func soulFields(s soul.Soul) events.SoulFields {
	key := func(name string) events.Optional { return events.Optional(s.Keys[name]) }
	return events.SoulFields{Runtime: key("runtime"), Model: key("model"), Yolo: s.Yolo, Backend: key("backend"), Description: key("description")}
}

func (e *edit) setSoul(ctx context.Context, req events.SetSoulRequest) (events.SetSoulResult, error) {
	t, err := e.selectTarget(ctx, events.Selector{Dir: req.Dir, Soul: req.Soul, AgentsRoot: req.AgentsRoot})
	if err == nil {
		err = t.checkSetSoul(req)
	}
	if err != nil {
		return events.SetSoulResult{}, err
	}
	s := t.soul
	result := events.SetSoulResult{
		Soul: s.Name, Kind: s.Kind, AgentsRoot: s.Root, File: s.File(), InstructionsFile: s.InstructionsFile(), Changed: []string{}, Before: soulFields(s),
	}
	doc, err := e.editYAML(s.File(), events.CodeSoulBroken, func(editor *yamlfile.Editor) {
		for i, value := range []*string{req.Runtime, req.Model, req.Backend, req.Description} {
			key := []string{"runtime", "model", "backend", "description"}[i]
			if value == nil || *value == s.Keys[key] {
				continue
			} else if result.Changed = append(result.Changed, key); *value == "" {
				editor.Delete(key)
			} else {
				editor.Set(*value, key)
			}
		}
		if req.Yolo != nil && (s.Yolo == nil || *s.Yolo != *req.Yolo) {
			result.Changed = append(result.Changed, "yolo")
			editor.Set(*req.Yolo, "yolo")
		}
	})
	if err != nil {
		return result, err
	}
	if req.Yolo != nil && *req.Yolo {
		e.Approve = append(e.Approve, trust.Yolo(layout.Workspace(s.Root), s.Name))
	}
	if result.After = soulFields(soul.Decode(s.Root, s.Dir, doc)); req.Instructions == nil {
		return result, nil
	}
	return result, e.setInstructions(s, *req.Instructions, &result)
}

func (t *selection) checkSetSoul(req events.SetSoulRequest) error {
	bad := func(remedy, format string, args ...any) error {
		return events.Errorf(events.CodeBadArgs, format, args...).WithRemedy("%s", remedy)
	}
	switch {
	case req.Soul == "" || req == events.SetSoulRequest{Dir: req.Dir, Soul: req.Soul, AgentsRoot: req.AgentsRoot}:
		return bad("`oats soul set --help` lists what can be set", "name a soul and something to change")
	case t.soul.Capability != "":
		return events.Errorf(events.CodeSoulReadOnly, "%s is part of the capability %s", t.soul.Name, t.soul.Capability).WithRemedy("change the capability, or make a soul of your own")
	case req.Runtime != nil && !slices.Contains(t.chain.RuntimeNames(), *req.Runtime):
		return bad(suggest.OneOf(*req.Runtime, t.chain.RuntimeNames()), "there is no runtime %q", *req.Runtime)
	case req.Backend != nil && !slices.Contains(events.Backends(), *req.Backend):
		return bad(suggest.OneOf(*req.Backend, events.Backends()), "there is no backend %q", *req.Backend)
	case req.Model != nil && strings.HasPrefix(*req.Model, "-"):
		return bad("name it as [provider/]id", "%q is not a model", *req.Model)
	case req.Instructions != nil && len(*req.Instructions) > events.MaxSetInstructions:
		return bad("move the detail into skills", "the instructions are larger than the limit of 256 KiB")
	case req.Instructions != nil && (strings.TrimSpace(*req.Instructions) == "" || strings.Contains(*req.Instructions, "\x00")):
		return bad("give the whole new text of AGENTS.md", "the instructions are empty, or not text")
	}
	return nil
}

func (e *edit) setInstructions(s soul.Soul, text string, result *events.SetSoulResult) error {
	digest := func(raw []byte) string { return fmt.Sprintf("%x", sha256.Sum256(raw)) }
	workspace := layout.Workspace(s.Root)
	return e.write(workspace, strings.TrimPrefix(s.InstructionsFile(), workspace), func(before []byte) []byte {
		if result.Instructions = (&events.InstructionsChange{After: digest([]byte(text)), Bytes: len(text)}); before != nil {
			result.Instructions.Before = events.Optional(digest(before))
		}
		if string(before) != text {
			result.Changed = append(result.Changed, "instructions")
		}
		return []byte(text)
	})
}
