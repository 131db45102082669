// Package jsonfile reads the JSON that people write, and says where it is wrong.
package jsonfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// MaxSize is the size limit of a file, in bytes.
const MaxSize = 1 << 20

// File is a JSON file whose mistakes get Code.
type File struct {
	Path string
	Code events.Code
	// Strict refuses keys that the value has no field for.
	Strict bool
}

// Read decodes the file into v.
func (f File) Read(v any) error {
	text, err := files.ReadText(f.Path, MaxSize)
	if err != nil {
		return events.Errorf(f.Code, "%v", err).WithRemedy("restore the file")
	}
	return f.Decode([]byte(text), v)
}

// Decode decodes content of the file into v.
func (f File) Decode(raw []byte, v any) error {
	err := json.Unmarshal(raw, v)
	if err == nil && f.Strict {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(v)
	}
	const reference = "docs/schemas lists the fields"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return events.Errorf(f.Code, "%s:%d: %v", f.Path, 1+bytes.Count(raw[:syntax.Offset], []byte("\n")), err).
			WithRemedy("mend the JSON: it allows no comments and no trailing commas")
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return f.Fail(cmp.Or(mismatch.Field, "the file"), reference, "cannot be a JSON %s", mismatch.Value)
	} else if err != nil {
		return events.Errorf(f.Code, "%s: %s", f.Path, strings.TrimPrefix(err.Error(), "json: ")).WithRemedy(reference)
	}
	return nil
}

// Fail returns the error for a mistake in a field.
func (f File) Fail(field, remedy, format string, args ...any) error {
	return events.Errorf(f.Code, "%s: %s %s", f.Path, field, fmt.Sprintf(format, args...)).WithRemedy("%s", remedy)
}
