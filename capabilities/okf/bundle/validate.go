// Package bundle reads and writes the Open Knowledge Format: a tree of Markdown concepts, with indexes and logs.
package bundle

import (
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
)

// The names that are no concepts, at any depth.
const (
	Index = "index.md"
	Log   = "log.md"
)

// MaxFile is the size limit of a concept or a note.
const MaxFile = 8 << 20

// Report is what validation found. Each message begins with its file.
type Report struct {
	Bundle     string   `json:"bundle"`
	Concepts   int      `json:"concepts"`
	Errors     []string `json:"errors"`
	Warnings   []string `json:"warnings"`
	Conformant bool     `json:"conformant"`
}

func (r Report) String() string {
	var out strings.Builder
	for _, message := range r.Errors {
		fmt.Fprintln(&out, "error:", message)
	}
	for _, message := range r.Warnings {
		fmt.Fprintln(&out, "warning:", message)
	}
	return out.String() + fmt.Sprintf("%s: %d concepts, %d errors, %d warnings", r.Bundle, r.Concepts, len(r.Errors), len(r.Warnings))
}

type validator struct {
	Report
	strict bool
	texts  map[string]string
	// indexed holds the files that an index links to. It is nil in a bundle with no index.
	indexed map[string]bool
	code    *regexp.Regexp
	link    *regexp.Regexp
}

// Validate checks a bundle. With strict it also warns of what makes one hard to find things in.
func Validate(bundle fs.FS, strict bool) (Report, error) {
	v := &validator{
		Report: Report{Errors: []string{}, Warnings: []string{}}, strict: strict, texts: map[string]string{},
		code: regexp.MustCompile("(?s)```.*?```|`[^`\n]*`"), link: regexp.MustCompile(`\[[^\]]*\]\((?:<([^>]*)>|([^)\s]+))[^)]*\)`),
	}
	err := fs.WalkDir(bundle, ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(path.Base(name), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && path.Ext(name) == ".md":
			v.read(bundle, name)
		}
		return nil
	})
	names := slices.Sorted(maps.Keys(v.texts))
	for _, name := range names {
		v.checkMatter(name)
		if strict && path.Base(name) != Log {
			v.checkLinks(bundle, name)
		}
	}
	for _, name := range names {
		if v.indexed != nil && !v.indexed[name] && !reserved(name) {
			note(&v.Warnings, name, "no index.md links to it")
		}
	}
	v.Conformant = len(v.Errors) == 0
	return v.Report, err
}

func reserved(name string) bool { return path.Base(name) == Index || path.Base(name) == Log }

func note(into *[]string, name, message string) { *into = append(*into, name+": "+message) }

func (v *validator) read(bundle fs.FS, name string) {
	f, err := bundle.Open(name)
	if err == nil {
		defer f.Close()
		v.texts[name], err = files.Text(f, MaxFile)
	}
	if err != nil {
		delete(v.texts, name)
		note(&v.Errors, name, "cannot be read: "+err.Error())
	}
}

// Matter returns the keys of a text's front matter, and the rest of the text. With none, the map is nil.
func Matter(text string) (keys map[string]string, body string, err error) {
	lines := strings.Split(text, "\n")
	if strings.TrimRight(lines[0], " \t") != "---" {
		return nil, text, nil
	}
	keys, last := map[string]string{}, ""
	for i, line := range lines[1:] {
		key, value, keyed := strings.Cut(line, ":")
		switch trimmed := strings.TrimSpace(line); {
		case strings.TrimRight(line, " \t") == "---":
			return keys, strings.Join(lines[i+2:], "\n"), nil
		case trimmed == "" || trimmed[0] == '#':
		case line[0] == ' ' || line[0] == '\t':
			if last != "" {
				keys[last] = strings.TrimSpace(keys[last] + " " + trimmed)
			}
		case keyed && key != "" && !strings.ContainsAny(key, " \t"):
			last, keys[key] = key, strings.TrimSpace(strings.Trim(strings.TrimSpace(value), `"'`))
		default:
			return nil, text, fmt.Errorf("line %d of its front matter is not `key: value`", i+2)
		}
	}
	return nil, text, fmt.Errorf("its front matter has no closing ---")
}

func (v *validator) checkMatter(name string) {
	keys, _, err := Matter(v.texts[name])
	if reserved(name) {
		if _, typed := keys["type"]; typed {
			note(&v.Errors, name, "a reserved file must have no type")
		}
		if delete(keys, "okf_version"); len(keys) > 0 && name != Index && path.Base(name) == Index {
			note(&v.Warnings, name, "only the root index.md has front matter")
		}
		return
	}
	switch v.Concepts++; {
	case err != nil:
		note(&v.Errors, name, err.Error())
	case keys == nil:
		note(&v.Errors, name, "has no front matter")
	case keys["type"] == "":
		note(&v.Errors, name, "has no type")
	}
	for _, key := range []string{"title", "description"} {
		if v.strict && keys != nil && keys[key] == "" {
			note(&v.Warnings, name, "has no "+key)
		}
	}
}

func (v *validator) checkLinks(bundle fs.FS, name string) {
	isIndex := path.Base(name) == Index
	if isIndex && v.indexed == nil {
		v.indexed = map[string]bool{}
	}
	for _, match := range v.link.FindAllStringSubmatch(v.code.ReplaceAllString(v.texts[name], ""), -1) {
		link, _, _ := strings.Cut(match[1]+match[2], "#")
		if link == "" || strings.Contains(link, "://") || strings.HasPrefix(link, "mailto:") {
			continue
		}
		if plain, err := url.PathUnescape(link); err == nil {
			link = plain
		}
		target := path.Join(path.Dir(name), link)
		if link[0] == '/' {
			target = path.Join(".", link)
		}
		if _, present := v.texts[target]; present && isIndex {
			v.indexed[target] = true
		} else if !present && path.Ext(link) == ".md" {
			note(&v.Warnings, name, "links to "+link+", which is not in the bundle")
		} else if info, err := fs.Stat(bundle, target); !present && !strings.HasSuffix(link, "/") && (err != nil || !info.IsDir()) {
			note(&v.Warnings, name, "links to "+link+", which is neither a .md file nor a directory")
		}
	}
}
