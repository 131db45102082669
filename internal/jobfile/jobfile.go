// Package jobfile reads and writes oats-schedules.json, and says what it takes
// to approve an entry. The scheduler writes the file; the resolver reads it too.
package jobfile

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// Name is the file's name in its scope.
const Name = "oats-schedules.json"

const maxSize = 16 << 20

// Path returns the file of a scope.
func Path(scope string) string { return filepath.Join(scope, Name) }

// StateDir is where the scheduler keeps its state. It exists once a job has been set up.
func StateDir(dir statedir.Dir) string { return filepath.Join(string(dir), "schedules") }

// Entry is one definition. With Err it cannot be read, and Job holds what could.
type Entry struct {
	events.JobName
	Job events.Job
	Err error
}

// content keeps each entry as it was written, so that a broken one survives the edit of another.
type content struct {
	Version  int                        `json:"version"`
	Jobs     map[string]json.RawMessage `json:"jobs"`
	Triggers map[string]json.RawMessage `json:"triggers,omitempty"`
}

func (c content) section(trigger bool) map[string]json.RawMessage {
	if trigger {
		return c.Triggers
	}
	return c.Jobs
}

func load(scope string) (content, error) {
	c := content{Version: 1}
	text, err := files.ReadText(Path(scope), maxSize)
	if err == nil {
		err = Decode(Path(scope), []byte(text), &c)
	} else if files.Missing(err) {
		err = nil
	}
	if err == nil && c.Version != 1 {
		err = events.Errorf(events.CodeNewerFormat, "%s has version %d, and this oats reads version 1", Path(scope), c.Version).
			WithRemedy("install the oats that wrote it")
	}
	if c.Jobs == nil {
		c.Jobs = map[string]json.RawMessage{}
	}
	if c.Triggers == nil {
		c.Triggers = map[string]json.RawMessage{}
	}
	if err != nil {
		return c, events.Classify(err, events.CodeScheduleInvalid)
	}
	return c, nil
}

// Decode reads JSON into v, and refuses a key that v has no field for. Its errors call the input name.
func Decode(name string, raw []byte, v any) error {
	if err := (jsonfile.File{Path: name, Code: events.CodeScheduleInvalid, Strict: true}).Decode(raw, v); err != nil {
		return events.Classify(err, events.CodeScheduleInvalid).WithRemedy("mend the JSON; docs/schedules.md lists the fields")
	}
	return nil
}

// Read returns the schedules and then the triggers of a scope, by id. A scope without the file has none.
func Read(scope string) ([]Entry, error) {
	c, err := load(scope)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, trigger := range []bool{false, true} {
		for _, id := range slices.Sorted(maps.Keys(c.section(trigger))) {
			e := Entry{JobName: events.JobName{ID: id, Trigger: trigger}}
			e.Err = Decode(e.Noun()+" "+id, c.section(trigger)[id], &e.Job)
			e.Job.ID, e.Job.Enabled = cmp.Or(e.Job.ID, id), new(!e.Job.Disabled())
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// Set writes one entry or, if job is nil, removes it.
func Set(scope string, name events.JobName, job *events.Job) error {
	c, err := load(scope)
	if err != nil {
		return err
	}
	if delete(c.section(name.Trigger), name.ID); job != nil {
		if c.section(name.Trigger)[name.ID], err = files.JSON(job); err != nil {
			return err
		}
	}
	text, err := files.JSON(c)
	if err != nil {
		return err
	} else if len(text) > maxSize {
		return events.Errorf(events.CodeScheduleInvalid, "%s would be larger than the limit of 16 MiB", Path(scope)).WithRemedy("put long tasks in files, and name those")
	}
	return files.Write(Path(scope), text, 0o644)
}
