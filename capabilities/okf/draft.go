package okf

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/capabilities/okf/bundle"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

type content struct {
	data []byte
	mode fs.FileMode
}

// readSoul returns the plain files of a soul's knowledge and skills, which are all that a harvest may change.
func readSoul(dir string) (map[string]content, error) {
	all := map[string]content{}
	var failures error
	for _, top := range []string{knowledgeDir, skillsDir} {
		failures = errors.Join(failures, fs.WalkDir(os.DirFS(dir), top, func(name string, entry fs.DirEntry, err error) error {
			if files.Missing(err) {
				return nil
			} else if err != nil || !entry.Type().IsRegular() {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			data, err := os.ReadFile(filepath.Join(dir, name))
			all[name] = content{data, info.Mode().Perm()}
			return err
		}))
	}
	return all, failures
}

func digests(of map[string]content) map[string]string {
	all := map[string]string{}
	for name, c := range of {
		all[name] = events.Key(string(c.data))
	}
	return all
}

// changed lists the files that were added, edited or removed.
func changed(before, after map[string]string) []string {
	both := maps.Clone(after)
	maps.Copy(both, before)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool { return before[name] == after[name] })
}

// problems lists what strict validation finds in a soul, and the skills that no harness would load.
func problems(dir string) ([]string, error) {
	report, err := bundle.Validate(os.DirFS(filepath.Join(dir, knowledgeDir)), true)
	found := slices.Concat(report.Errors, report.Warnings)
	skills, _ := files.Subdirs(filepath.Join(dir, skillsDir)) // A soul need have none.
	for _, skill := range skills {
		name := filepath.Join(skillsDir, skill, "SKILL.md")
		text, _ := files.ReadText(filepath.Join(dir, name), bundle.MaxFile) // What cannot be read has no keys.
		if keys, _, _ := bundle.Matter(text); keys["name"] == "" || keys["description"] == "" {
			found = append(found, name+": needs front matter with a name and a description")
		}
	}
	return found, err
}

// editInPlace copies a draft's changes to the soul. It writes nothing if someone else has changed one of those files.
func editInPlace(s soul, before map[string]string, draft map[string]content) error {
	present, err := readSoul(s.Dir)
	if err != nil {
		return err
	}
	now, after := digests(present), digests(draft)
	names := changed(before, after)
	// What lies behind a link was not in the draft, so the harvester takes it for missing.
	if at := slices.IndexFunc(names, func(name string) bool { return now[name] == "" && files.Exists(filepath.Join(s.Dir, name)) }); at >= 0 {
		return events.Errorf(codeHarvest, "%s is in %s already, behind a link; nothing was written", names[at], s.Dir).WithRemedy("give yours another name, and deliver again")
	}
	if clash := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return now[name] == before[name] || now[name] == after[name] }); len(clash) > 0 {
		return events.Errorf(codeHarvest, "%s changed in %s during the harvest; nothing was written", strings.Join(clash, ", "), s.Dir).
			WithRemedy("run `oats retire --self`; the notes are kept for another harvest")
	}
	for _, name := range names {
		if c, kept := draft[name]; kept {
			err = errors.Join(err, put(filepath.Join(s.Dir, name), c))
		} else {
			err = errors.Join(err, files.Remove(filepath.Join(s.Dir, name)))
		}
	}
	return err
}
