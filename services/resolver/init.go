package resolver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/root"
)

const configHints = `
# Instructions for every soul:
# agents-md-injection: docs/agent-rules.md

# These take effect after "oats trust":
# work-modes:
#   worktree: {setup: scripts/setup.sh}
# runtimes:
#   my-agent: {command: [./scripts/agent.sh]}
# inherit-env: [NPM_TOKEN]
`

// initJournal is a config that is about to be written.
type initJournal struct {
	Result events.InitResult `json:"result"`
	Text   string            `json:"text"`
}

func (r *resolver) initLevel(_ context.Context, call *service.Call, req events.InitRequest) (events.InitResult, error) {
	dir, err := root.Dir(req.Dir)
	if err != nil {
		return events.InitResult{}, err
	}
	level := &config.Level{Dir: dir}
	if files.Exists(level.File()) {
		return events.InitResult{}, events.Errorf(events.CodeConfigExists, "%s exists already", level.File()).
			WithRemedy("edit it; `oats doctor` shows what it resolves to")
	}
	j, err := draftConfig(level, req)
	if err == nil {
		err = call.Journal(j)
	}
	if err != nil {
		return j.Result, err
	}
	return j.write()
}

func (r *resolver) recoverInit(_ *service.Call, _ events.InitRequest, state json.RawMessage) (func(context.Context) (events.InitResult, error), error) {
	var j initJournal
	err := json.Unmarshal(state, &j)
	return func(context.Context) (events.InitResult, error) { return j.write() }, err
}

func (j initJournal) write() (events.InitResult, error) {
	err := os.MkdirAll(j.Result.Root, 0o777)
	if err == nil && !files.Exists(j.Result.File) {
		err = files.Write(j.Result.File, []byte(j.Text), 0o644)
	}
	return j.Result, err
}

func draftConfig(level *config.Level, req events.InitRequest) (initJournal, error) {
	j := initJournal{Result: events.InitResult{
		File: level.File(), Level: level.Dir, Root: filepath.Join(level.Dir, layout.Agents), Raw: req.Raw,
		Layers: map[string]string{}, Acquired: []string{}, Activated: []events.Activation{}, Requirements: []string{},
	}}
	for layer := range req.Layers {
		if !slices.Contains(events.Layers(), layer) {
			return j, events.Errorf(events.CodeBadArgs, "there is no layer %q", layer).WithRemedy("%s", suggest.OneOf(layer, events.Layers()))
		}
	}
	outer, err := config.Load(level.Dir)
	name, nameErr := yamlfile.Line("name", filepath.Base(level.Dir))
	if err := errors.Join(err, nameErr); err != nil {
		return j, err
	}
	catalog := capability.Discover(append(config.Chain{level}, outer...))
	var layers strings.Builder
	for _, layer := range events.Layers() {
		id := req.Layers[layer]
		if req.Raw {
			id = cmp.Or(id, config.None)
		}
		// A layer that is not mentioned keeps what an outer level gives it.
		switch j.Result.Layers[layer] = cmp.Or(id, config.None); id {
		case "":
		case config.None:
			fmt.Fprintf(&layers, "    %s: none\n", layer)
		default:
			found, err := catalog.Get(id, "--"+layer)
			if err != nil {
				return j, err
			} else if found.Layer != layer {
				return j, events.Errorf(events.CodeBadArgs, "%s does not fill the %s layer", id, layer).WithRemedy("it belongs under %s", slot(found.Layer))
			}
			fmt.Fprintf(&layers, "    %s: {capability: %q}\n", layer, id)
			j.Result.Activated = append(j.Result.Activated, events.Activation{Capability: id, Layer: layer})
		}
	}
	if j.Text = name; layers.Len() > 0 {
		j.Text += "capabilities:\n  layers:\n" + layers.String()
	}
	j.Text += configHints
	return j, nil
}
