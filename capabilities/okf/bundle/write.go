package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/internal/files"
)

const rootIndex = `---
okf_version: "0.1"
---

# Knowledge

* [Lessons](lessons/) - what went wrong or right, and why
* [Decisions](decisions/) - what was chosen, and over what
* [Playbooks](playbooks/) - how a recurring job is done
* [References](references/) - facts to look up
`

// Scaffold writes a bundle's index and log, where they are missing.
func Scaffold(dir, sections string, now time.Time) error {
	if sections = strings.TrimSpace(sections); sections != "" {
		sections += "\n"
	}
	return errors.Join(os.MkdirAll(dir, 0o777), Create(filepath.Join(dir, Index), rootIndex+sections),
		Create(filepath.Join(dir, Log), WithEntry("# Knowledge Log\n", "Initialization", "Created the bundle.", now)))
}

// Create writes a file unless there is one.
func Create(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// WithEntry returns a log with a new first entry. The entry's further lines
// are indented, so that none is taken for a day or an entry.
func WithEntry(log, kind, text string, now time.Time) string {
	day := "## " + now.UTC().Format(time.DateOnly) + "\n"
	entry := "* **" + kind + "**: " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	head, days := log, ""
	if at := strings.Index("\n"+log, "\n## "); at >= 0 {
		head, days = log[:at], log[at:]
	}
	if today, found := strings.CutPrefix(days, day); found {
		days = strings.TrimLeft(today, "\n")
	} else if days != "" {
		days = "\n" + days
	}
	return strings.TrimLeft(strings.TrimRight(head, "\n")+"\n\n", "\n") + day + "\n" + entry + days
}

// AddEntry puts an entry in the log at path, which it makes if need be.
func AddEntry(path, title, kind, text string, now time.Time) error {
	log, err := files.ReadText(path, 1<<30)
	if files.Missing(err) {
		log = "# " + title + "\n"
	} else if err != nil {
		return err
	}
	return files.Write(path, []byte(WithEntry(log, kind, text, now)), 0o644)
}
