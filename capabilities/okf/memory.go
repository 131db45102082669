package okf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/capabilities/okf/bundle"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// Names in a home and in a soul.
const (
	stateFile    = "STATE.md"
	notesDir     = "notes"
	knowledgeDir = "knowledge"
	skillsDir    = "skills"
)

const stateTemplate = `---
type: Instance State
title: %s
description: What this instance is doing, and what comes next.
timestamp: %s
---

# Task

%s

# Plan

# Progress

# Next

_(the single next action)_

# Context

* repo: %s
* branch: %s
* mode: %s
`

// remembers reports whether a hook's instance has a memory. A capability's agent has none.
func remembers(r *kit.Run) bool { return r.Env.Get("OATS_KIND") != events.KindCapability }

func atScaffold(_ context.Context, r *kit.Run) (any, error) {
	s, err := settingsOf(r)
	if err != nil {
		return nil, err
	}
	answer, sections := kit.Answer{Meta: map[string]bool{"scaffolded": true}}, ""
	if s.SectionsFile != "" {
		if sections, err = files.ReadText(files.From(r.Env.Get("OATS_CONTEXT"), s.SectionsFile), bundle.MaxFile); err != nil {
			answer.Warning = "the sections-file was left out: " + err.Error()
		}
	}
	return answer, bundle.Scaffold(filepath.Join(r.Env.Get("OATS_SOUL"), knowledgeDir), sections, time.Now())
}

func atSpawn(_ context.Context, r *kit.Run) (any, error) {
	if !remembers(r) {
		return kit.Answer{Meta: map[string]string{"memory": "none"}}, nil
	}
	get, home, now := r.Env.Get, r.Home(), time.Now()
	headline, task := kit.Headline(get("OATS_TASK")), "_No task assigned yet._"
	if headline != "" {
		task = headline + "\n\nTASK.md has all of it."
	}
	state := fmt.Sprintf(stateTemplate, get("OATS_INSTANCE"), now.UTC().Format(time.RFC3339), task, get("OATS_REPO"), cmp.Or(get("OATS_BRANCH"), "none"), get("OATS_WORK"))
	answer := kit.Answer{Meta: map[string]string{"memory": "okf"}, Brief: "Your memory is STATE.md, log.md and notes/, here in your home."}
	if index := filepath.Join(get("OATS_SOUL"), knowledgeDir, bundle.Index); files.IsFile(index) {
		answer.Brief += " Before you begin, read what earlier instances learned: " + index
	}
	return answer, errors.Join(os.MkdirAll(filepath.Join(home, notesDir), 0o777), bundle.Create(filepath.Join(home, stateFile), state),
		bundle.Create(filepath.Join(home, bundle.Log), bundle.WithEntry("# Instance Log\n", "Creation", cmp.Or(headline, "Spawned with no task."), now)))
}

func atCompaction(_ context.Context, r *kit.Run) (any, error) {
	if !remembers(r) {
		return kit.Answer{}, nil
	}
	summary, err := files.ReadText(r.Env.Get("OATS_SUMMARY_FILE"), 16<<20)
	if err == nil {
		err = bundle.AddEntry(filepath.Join(r.Home(), bundle.Log), "Instance Log", "Compaction", cmp.Or(strings.TrimSpace(summary), "The harness gave no summary."), time.Now())
	}
	return kit.Answer{Brief: "Your context was compacted. Bring STATE.md up to date, put any finding in notes/, then go on."}, err
}

func atResume(_ context.Context, r *kit.Run) (any, error) {
	if !remembers(r) {
		return kit.Answer{}, nil
	}
	return kit.Answer{Brief: "Your session was restarted. Read STATE.md and the top of log.md, then go on from # Next."}, nil
}

// atRetire never fails: nothing here is worth holding up a retire.
func atRetire(ctx context.Context, r *kit.Run) (any, error) {
	if !remembers(r) {
		return kit.Answer{}, nil
	}
	pending, err := pendingNotes(r.Home())
	answer := kit.Answer{Meta: map[string][]string{"pendingNotes": append([]string{}, pending...)}}
	var warnings []string
	if len(pending) > 0 {
		warnings = append(warnings, "pending notes, saved with the home and not harvested by this retire: "+strings.Join(pending, ", "))
	}
	if err = errors.Join(err, keepRecord(ctx, r)); err != nil {
		warnings = append(warnings, err.Error())
	}
	answer.Warning = strings.Join(warnings, "; ")
	return answer, nil
}

// pendingNotes names the Markdown files directly in a home's notes.
func pendingNotes(home string) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(home, notesDir))
	if files.Missing(err) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".md" && files.IsFile(filepath.Join(home, notesDir, name)) {
			names = append(names, name)
		}
	}
	return names, err
}

type document struct {
	events.Document
	Truncated bool  `json:"truncated,omitempty"`
	Bytes     int64 `json:"bytes,omitempty"`
}

const shownBytes = 256 << 10

func inspect(_ context.Context, r *kit.Run) (any, error) {
	r.JSON = true
	if _, err := r.Parse("okf inspect", 0, 0); err != nil {
		return nil, err
	}
	home := cmp.Or(r.Home(), r.Place().Dir)
	notes, err := pendingNotes(home)
	wanted := [][2]string{{"Working state (STATE.md)", stateFile}, {"Log (log.md)", bundle.Log}}
	for _, name := range notes {
		wanted = append(wanted, [2]string{"Pending note: " + name, filepath.Join(notesDir, name)})
	}
	documents := []document{}
	for _, w := range wanted {
		if path := filepath.Join(home, w[1]); files.IsFile(path) {
			d, unread := readDocument(w[0], path)
			documents, err = append(documents, d), errors.Join(err, unread)
		}
	}
	if err != nil {
		return nil, events.Errorf(codeInspect, "cannot read the memory of %s: %v", filepath.Base(home), err).WithRemedy("check the file's permissions")
	}
	return map[string]any{"summary": fmt.Sprintf("%s: %d pending notes", filepath.Base(home), len(notes)), "documents": documents}, nil
}

func readDocument(label, path string) (document, error) {
	d := document{Document: events.Document{Label: label, Kind: "markdown", Path: path}}
	f, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, shownBytes+1))
	if d.Truncated = len(text) > shownBytes; d.Truncated && err == nil {
		end := shownBytes
		for end > shownBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		text = text[:end]
		d.Bytes, err = f.Seek(0, io.SeekEnd)
	}
	d.Text = string(text)
	return d, err
}

func validate(ctx context.Context, r *kit.Run) (any, error) {
	strict := r.Flags.Bool("strict", false, "")
	args, err := r.Parse("okf validate [DIRECTORY | --soul NAME] [--strict]", 0, 1)
	if err != nil {
		return nil, err
	}
	dir := args[0]
	if dir == "" {
		s, err := findSoul(ctx, r, "")
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(s.Dir, knowledgeDir)
	}
	if !files.IsDir(dir) {
		return nil, events.Errorf(kit.CodeNoDirectory, "%s is not a directory", dir).WithRemedy("name a soul's knowledge folder")
	}
	report, err := bundle.Validate(os.DirFS(dir), *strict)
	if err != nil {
		return nil, err
	}
	if report.Bundle, _ = filepath.Abs(dir); !report.Conformant || *strict && len(report.Warnings) > 0 && r.Env.Get("OKF_STRICT_EXIT") != "" {
		err = events.Errorf(codeInvalid, "the bundle is not valid").WithRemedy("mend the files that are listed")
	}
	return kit.Bare{Value: report}, err
}
