// Package instancefile reads a home's instance.json. An agent can edit that
// file and a clone can bring one, so nothing runs on its word alone.
package instancefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// Read reads the file of a home. Its place, not its content, says which instance it is.
func Read(home string) (events.Instance, error) {
	var in events.Instance
	file := filepath.Join(home, layout.Record)
	text, err := files.ReadText(file, 64<<20)
	switch {
	case !files.Exists(home):
		err = errors.New("its home is gone")
	case files.Missing(err):
		err = fmt.Errorf("%s is missing", file)
	case err == nil:
		err = json.Unmarshal([]byte(text), &in)
		if newer := stored.Check(file, in.FormatVersion); newer != nil {
			in, err = events.Instance{}, newer
		} else if err != nil || in.Instance == "" {
			in, err = events.Instance{}, fmt.Errorf("%s is damaged", file)
		}
	}
	in.Instance, in.Home = filepath.Base(home), home
	return in, err
}
