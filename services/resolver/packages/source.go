// Package packages fetches packages from git, a path or the catalog, checks
// them, and lays their capabilities out in a stage. It runs none of their code,
// and writes nowhere else.
package packages

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/lock"
)

// defaultPath is where a repository keeps its package.
const defaultPath = "oats-package"

// Source is where a package comes from: one of Dir, URL and ID is set.
type Source struct {
	Dir, URL, ID string
	Ref          string
	// Path is the package's place in its repository, if one was given.
	Path string
}

func invalid(text, cause string) error {
	return events.Errorf(events.CodeInvalidSource, "%q is not a source: %s", text, cause).
		WithRemedy("give git:host/org/repo[@ref][#path], a git URL, a path that starts with ., / or ~, or the id of a package in the catalog")
}

// IsURL reports whether text is the address of a git repository.
func IsURL(text string) bool {
	return slices.ContainsFunc([]string{"https://", "http://", "ssh://", "file://", "git://", "git@"}, func(p string) bool { return strings.HasPrefix(text, p) })
}

// ParseSource reads a source. A relative path starts at base, and is refused without one.
func ParseSource(text, base, home string) (Source, error) {
	if dir, marked := strings.CutPrefix(text, "path:"); marked || text != "" && strings.Contains("./~", text[:1]) {
		if dir == "~" || strings.HasPrefix(dir, "~/") {
			dir = home + dir[1:]
		}
		if dir == "" || base == "" && !filepath.IsAbs(dir) {
			return Source{}, invalid(text, "a relative path is allowed only in a package that is a path itself")
		}
		return Source{Dir: files.From(base, dir)}, nil
	}
	rest, path, hasPath := strings.Cut(text, "#")
	s, isGit := Source{}, IsURL(rest) || strings.HasPrefix(rest, "git:")
	if !IsURL(rest) {
		rest = strings.TrimPrefix(strings.TrimPrefix(rest, "git:"), "catalog:")
	}
	// An @ before the last / or : is part of the address.
	start := strings.LastIndexAny(rest, "/:") + 1
	if name, ref, hasRef := strings.Cut(rest[start:], "@"); hasRef {
		if rest, s.Ref = rest[:start]+name, ref; !ValidRef(ref) {
			return s, invalid(text, "its ref cannot be one")
		}
	}
	if s.Path = path; hasPath && !filepath.IsLocal(path) {
		return s, events.Errorf(events.CodePathEscape, "the path %q in %q leaves the repository", path, text).WithRemedy("name a directory in it, or #. for its top")
	} else if hasPath {
		s.Path = filepath.Clean(path)
	}
	switch {
	case IsURL(rest):
		s.URL = rest
	case isGit && strings.Count(rest, "/") >= 2 && !strings.Contains("/.-", rest[:1]):
		s.URL = "https://" + strings.TrimSuffix(rest, ".git") + ".git"
	case !isGit && !hasPath && lock.ValidID(rest):
		s.ID = rest
	default:
		return s, invalid(text, "it is no git address, path or package id")
	}
	if parsed, err := url.Parse(s.URL); err == nil && parsed.User != nil && strings.HasPrefix(parsed.Scheme, "http") {
		if _, has := parsed.User.Password(); has || regexp.MustCompile(tokenPattern).MatchString(parsed.User.Username()) {
			parsed.User = nil
			return s, events.Errorf(events.CodeInvalidSource, "the address of %s holds a password or token, which would end up in the lock", parsed).WithRemedy("let a git credential helper supply it")
		}
	}
	return s, nil
}

// tokenPattern matches the access tokens that forges take in the place of a user's name.
const tokenPattern = `^(gh[pousr]_|github_pat_|glpat-|[0-9A-Za-z]{40,}$)`

// ValidRef reports whether ref can be handed to git as one.
func ValidRef(ref string) bool {
	return ref != "" && ref[0] != '-' && !strings.ContainsFunc(ref, func(r rune) bool { return r <= ' ' || strings.ContainsRune("#:~^?*[\\@", r) })
}

// Locked reads the source of a row in the lock of a level.
func Locked(row events.LockedPackage, level string) (Source, error) {
	s, err := ParseSource(row.Source, level, "")
	if s.Dir == "" {
		s.Path = cmp.Or(s.Path, row.Path)
	}
	return s, err
}

// Pinned writes the source as a lock has it, once it has led to a commit.
func (s Source) Pinned(commit string) string {
	ref := s.Ref
	// A ref with a slash would be read back as part of the address.
	if strings.Contains(ref, "/") || ref == "HEAD" {
		ref = commit
	}
	switch {
	case s.Dir != "":
		return "path:" + s.Dir
	case s.URL != "":
		return "git:" + s.URL + "@" + cmp.Or(ref, commit)
	}
	return strings.TrimSuffix("catalog:"+s.ID+"@"+ref, "@")
}
