package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// piAdopt writes the home into the copy's header, since pi and omp go to the
// directory that it names. The copy keeps out of the original's folder if it
// can, where it would pass for that directory's latest conversation.
func piAdopt(transcript, home, sessionDir string) (string, error) {
	text, err := os.ReadFile(transcript)
	if err != nil {
		return "", err
	}
	cwd := regexp.MustCompile(`"cwd"\s*:\s*"(?:[^"\\]|\\.)*"`).FindIndex(text)
	if cwd == nil {
		return "", fmt.Errorf("%s has no header", transcript)
	}
	quoted, _ := json.Marshal(home) // A string always encodes.
	text = slices.Concat(text[:cwd[0]], []byte(`"cwd":`), quoted, text[cwd[1]:])
	dir, own := filepath.Dir(transcript), "oats-"+events.Key(home)[:12]
	name := own + "_" + regexp.MustCompile(`^oats-[0-9a-f]{12}_`).ReplaceAllString(filepath.Base(transcript), "")
	if sessionDir != "" {
		dir = sessionDir
	} else if filepath.Base(filepath.Dir(dir)) == "sessions" {
		dir = filepath.Join(filepath.Dir(dir), own)
	}
	return place(transcript, filepath.Join(dir, name), text)
}

// claudeAdopt puts the copy where Claude Code looks for the conversations of the home.
func claudeAdopt(transcript, home, _ string) (string, error) {
	text, err := os.ReadFile(transcript)
	if err != nil {
		return "", err
	}
	project := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(home, "-")
	return place(transcript, filepath.Join(filepath.Dir(filepath.Dir(transcript)), project, filepath.Base(transcript)), text)
}

// place also copies the folder beside a transcript, which has the output that was too long for it.
func place(from, to string, text []byte) (string, error) {
	if from == to {
		return to, nil
	} else if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), files.Write(to, bytes.TrimPrefix(text, []byte(byteOrderMark)), 0o600)); err != nil {
		return "", err
	}
	if from, to := strings.TrimSuffix(from, ".jsonl"), strings.TrimSuffix(to, ".jsonl"); files.IsRealDir(from) && !files.Exists(to) {
		return to + ".jsonl", files.Copy{}.Tree(from, to)
	}
	return to, nil
}
