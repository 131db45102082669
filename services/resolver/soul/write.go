package soul

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/slug"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
)

// Draft is a soul that has not been written yet.
type Draft struct {
	Soul
	Instructions string
	yaml         string
}

// NewDraft checks a request and renders its soul. The request's Repo must be
// as it should stand in the file.
func NewDraft(rootDir string, req events.CreateRequest) (Draft, error) {
	name, kind, place := slug.Of(req.Name), events.KindPersistent, rootDir
	if req.Local {
		kind, place = events.KindLocal, layout.Local(rootDir)
	}
	if strings.TrimSpace(req.Name) == "" || Reserved(name) {
		return Draft{}, events.Errorf(events.CodeBadArgs, "a soul cannot be named %q", req.Name).WithRemedy("choose another name")
	}
	yolo := ""
	if req.Yolo != nil {
		yolo = strconv.FormatBool(*req.Yolo)
	}
	d := Draft{Instructions: strings.TrimSpace(req.Instructions)}
	for _, pair := range [][2]string{
		{"name", name}, {"kind", kind}, {"description", req.Description}, {"type", req.Type}, {"repo", req.Repo},
		{"work", cmp.Or(req.Work, events.WorkCheckout)}, {"runtime", cmp.Or(req.Runtime, events.RuntimePi)}, {"model", req.Model}, {"yolo", yolo},
	} {
		if pair[1] != "" {
			line, err := yamlfile.Line(pair[0], pair[1])
			if err != nil {
				return Draft{}, err
			}
			d.yaml += line
		}
	}
	if d.Instructions == "" {
		d.Instructions = strings.TrimSpace(fmt.Sprintf("# %s\n\n%s", name, req.Description)) +
			"\n\nDo the task in TASK.md. Follow the conventions of the repository, and check your work before you call it done."
	}
	d.Instructions += "\n"
	d.Soul = Decode(rootDir, filepath.Join(place, name), yamlfile.Parse(layout.SoulFile, d.yaml, events.CodeBadArgs))
	return d, d.Err
}

// Staging is where [Draft.Write] builds a new soul before it renames it into place.
func (d Draft) Staging() string { return filepath.Join(d.Dir, ".soul-new") }

// Write puts the soul on disk. A new one appears whole or not at all; of an
// existing one, only soul.yaml and AGENTS.md change.
func (d Draft) Write() error {
	if err := layout.Hide(d.Dir); err != nil {
		return err
	}
	if files.IsDir(d.SoulDir()) {
		return d.writeFiles(d.SoulDir())
	}
	if err := errors.Join(files.RemoveTree(d.Staging()), os.MkdirAll(d.Staging(), 0o777)); err != nil {
		return err
	}
	if err := errors.Join(d.writeFiles(d.Staging()), os.Symlink(layout.Instructions, filepath.Join(d.Staging(), layout.ClaudeLink))); err != nil {
		return err
	}
	return os.Rename(d.Staging(), d.SoulDir())
}

func (d Draft) writeFiles(dir string) error {
	return errors.Join(
		files.Write(filepath.Join(dir, layout.SoulFile), []byte(d.yaml), 0o644),
		files.Write(filepath.Join(dir, layout.Instructions), []byte(d.Instructions), 0o644),
	)
}

// FromDefinition reads Markdown with front matter as a request for a local soul.
func FromDefinition(source, name, text string) (events.CreateRequest, error) {
	matter, body := yamlfile.FrontMatter(source, text, events.CodeSoulBroken)
	keys := map[string]string{}
	for _, entry := range matter.Entries() {
		keys[entry.Key] = strings.Join(strings.Fields(entry.Flat()), " ")
	}
	return events.CreateRequest{
		Name: cmp.Or(name, keys["name"]), Local: true, Description: keys["description"], Model: keys["model"],
		Repo: keys["repo"], Work: keys["work"], Runtime: keys["runtime"], Instructions: body,
	}, matter.Err()
}

// FindDefinition returns the nearest agent definition of another tool that has this name, or "".
func FindDefinition(dir, name string) string {
	for at := range files.Upward(dir) {
		for _, place := range []string{".claude/agents", ".agents/agents"} {
			if file := filepath.Join(at, place, name+".md"); filepath.Base(name) == name && files.IsFile(file) && files.Within(at, files.Canonical(file)) {
				return file
			}
		}
	}
	return ""
}
