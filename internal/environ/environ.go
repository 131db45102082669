// Package environ decides which variables a process gets.
package environ

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"oats.example/oats/internal/files"
)

// Env is a list of NAME=value entries. Its methods never change it in place.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if n, value, _ := strings.Cut(entry, "="); n == name {
			return value
		}
	}
	return ""
}

// Keep returns the variables whose names pass the test.
func (e Env) Keep(test func(name string) bool) Env {
	kept := make(Env, 0, len(e))
	for _, entry := range e {
		if name, _, _ := strings.Cut(entry, "="); test(name) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// With returns e with these variables set.
func (e Env) With(values map[string]string) Env {
	out := e.Keep(func(name string) bool { _, set := values[name]; return !set })
	kept := len(out)
	for name, value := range values {
		out = append(out, name+"="+value)
	}
	slices.Sort(out[kept:])
	return out
}

// Names returns the variables' names, sorted.
func (e Env) Names() []string {
	names := make([]string, len(e))
	for i, entry := range e {
		names[i], _, _ = strings.Cut(entry, "=")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// LookPath finds a program on the PATH of e. Relative entries do not count,
// since they would let a repository choose the program.
func (e Env) LookPath(program string) (string, bool) {
	dirs := filepath.SplitList(e.Get("PATH"))
	if filepath.IsAbs(program) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, program)
		if info, err := os.Stat(path); filepath.IsAbs(dir) && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, true
		}
	}
	return "", false
}

// Unattended is the environment of work that no local caller waits for: this
// process's basics, the given PATH if any, and the variables in the user's file.
func Unattended(file, path string) (Env, error) {
	env := Env(os.Environ()).Scrubbed()
	if path != "" {
		env = env.With(map[string]string{"PATH": path})
	}
	return env.WithFile(file)
}

// WithFile returns e with the variables in the user's private file, if there is one. With an error it returns e.
func (e Env) WithFile(file string) (Env, error) {
	info, err := os.Stat(file)
	if files.Missing(err) {
		return e, nil
	}
	if err == nil && info.Mode().Perm()&0o077 != 0 {
		return e, fmt.Errorf("other users can read or write %s; run `chmod 600` on it", file)
	}
	text, err := files.ReadText(file, 1<<20)
	if err != nil {
		return e, err
	}
	values, err := godotenv.Unmarshal(strings.ReplaceAll(text, "\r", "\n")) // Its comments end only at LF.
	if err != nil {
		// The parser's own message quotes the text, which may be a secret.
		return e, fmt.Errorf("%s must hold one NAME=value a line", file)
	}
	return e.With(values), nil
}

// ValidName reports whether name is a portable variable name of at most 128 bytes.
func ValidName(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && len(name) <= 128 && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}
