// Package stored reads and writes the private JSON files of the state
// directory. Each carries its format version, and a newer one is refused.
package stored

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// Format is the version of everything that this release stores.
const Format = 1

type stamped[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Check refuses a format that only a later release can read.
func Check(what string, format int) error {
	if format <= Format {
		return nil
	}
	return events.Errorf(events.CodeNewerFormat, "%s has format %d, and this oats reads up to %d", what, format, Format).
		WithRemedy("install the newer oats that wrote it")
}

// Encode returns v, stamped, as one line.
func Encode(v any) ([]byte, error) {
	raw, err := json.Marshal(stamped[any]{Format, v})
	return append(raw, '\n'), err
}

// Decode reverses [Encode]. Its errors call the input name.
func Decode[T any](name string, raw []byte) (T, error) {
	var s stamped[T]
	err := json.Unmarshal(raw, &s)
	if newer := Check(name, s.Format); newer != nil {
		return *new(T), newer
	}
	if err != nil {
		return *new(T), fmt.Errorf("%s is damaged: %w", name, err)
	}
	if s.Format < 1 {
		return *new(T), fmt.Errorf("%s is damaged: it has no format version", name)
	}
	return s.Data, nil
}

// Save writes v to path, for the user's eyes only, and waits for the disk.
func Save(path string, v any) error {
	raw, err := Encode(v)
	if err != nil {
		return err
	}
	if err := files.Write(path, raw, 0o600); err != nil {
		return err
	}
	return files.Sync(filepath.Dir(path))
}

// Load reads what [Save] wrote.
func Load[T any](path string) (T, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return *new(T), err
	}
	return Decode[T](path, raw)
}
