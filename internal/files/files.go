// Package files is the one place that reads text, writes a file safely and
// copies a tree.
package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Write replaces the file at path. After a crash it holds the old content or
// the new, never a mixture.
func Write(path string, data []byte, perm fs.FileMode) error {
	return renameio.WriteFile(path, data, perm, renameio.WithTempDir(filepath.Dir(path)))
}

// JSON returns v as two-space JSON that people may read.
func JSON(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	return out.Bytes(), err
}

// WriteJSON is [Write] for [JSON].
func WriteJSON(path string, v any) error {
	text, err := JSON(v)
	if err != nil {
		return err
	}
	return Write(path, text, 0o644)
}

// Sync flushes a file, or the entries of a directory, to the disk.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// ReadText reads a regular file of at most limit bytes as [Text] does.
func ReadText(path string, limit int) (string, error) {
	// O_NONBLOCK keeps a named pipe in the file's place from blocking the open.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	text, err := Text(f, limit)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Text reads at most limit bytes as UTF-8 with LF line ends and no byte order mark.
func Text(r io.Reader, limit int) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(raw) > limit {
		return "", fmt.Errorf("it is larger than the limit of %d KiB", limit>>10)
	}
	raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return strings.ReplaceAll(string(raw), "\r\n", "\n"), err
}

// Missing reports whether err says that a path does not exist.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Remove removes a file, if it exists.
func Remove(path string) error {
	if err := os.Remove(path); !Missing(err) {
		return err
	}
	return nil
}

// RemoveTree removes a tree, read-only directories included.
func RemoveTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	OpenUpTree(path)
	return os.RemoveAll(path)
}

// OpenUp gives the owner all rights to directories, and the right to read
// files. What it cannot change shows when the path is used.
func OpenUp(paths ...string) {
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		rights := map[fs.FileMode]fs.FileMode{fs.ModeDir: 0o700, 0: 0o400}[info.Mode().Type()]
		if info.Mode()&rights != rights {
			_ = os.Chmod(path, info.Mode()|rights)
		}
	}
}

// OpenUpTree is [OpenUp] for everything in a tree.
func OpenUpTree(top string) {
	_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
		OpenUp(path)
		return nil
	})
}
