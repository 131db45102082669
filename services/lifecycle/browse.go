package lifecycle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
)

func (l *lifecycle) browse(ctx context.Context, _ *service.Call, req events.BrowseRequest) (events.Browsed, error) {
	rec, err := l.find(ctx, req.Target)
	if err != nil {
		return events.Browsed{}, err
	}
	name := cmp.Or(req.Path, ".")
	found, err := rec.read(name)
	if err != nil {
		if about, ok := errors.AsType[*fs.PathError](err); ok {
			err = about.Err
		}
		return found, events.Errorf(events.CodeUnreadable, "cannot read %q of %s: %v", name, rec.name(), err).
			WithRemedy("only what lies in its home or its work tree can be read")
	}
	found.Path = req.Path
	return found, nil
}

// borrowsWork reports whether `work` is a link that we made. It is followed by our record, never by the disk.
func (r record) borrowsWork() bool { return !r.Foreign && !r.ownsTree() && r.WorkDir != "" }

// read confines itself with [os.Root], so that no link leads out, however late it is made.
func (r record) read(name string) (events.Browsed, error) {
	top := r.Home
	if !fs.ValidPath(name) {
		return events.Browsed{}, errors.New("it is no plain path from the home")
	} else if first, rest, _ := strings.Cut(name, "/"); first == layout.Work && r.borrowsWork() {
		top, name = r.WorkDir, cmp.Or(rest, ".")
	}
	if !files.IsRealDir(top) {
		return events.Browsed{}, errors.New("its directory is gone, or has become a link")
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return events.Browsed{}, err
	}
	defer root.Close()
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A named pipe must not block.
	if err != nil {
		return events.Browsed{}, err
	}
	defer f.Close()
	switch info, err := f.Stat(); {
	case err != nil:
		return events.Browsed{}, err
	case info.IsDir():
		return readListing(root, f, name, top == r.Home && r.borrowsWork())
	case info.Mode().IsRegular():
		return readStart(f, info.Size())
	}
	return events.Browsed{}, errors.New("it is not a regular file")
}

func readListing(root *os.Root, dir *os.File, name string, workIsLinked bool) (events.Browsed, error) {
	names, err := dir.Readdirnames(-1)
	slices.Sort(names)
	listing := events.Browsed{Dir: true, Truncated: len(names) > events.MaxBrowsedEntries}
	for _, child := range names[:min(len(names), events.MaxBrowsedEntries)] {
		entry, inside := events.DirEntry{Name: child}, path.Join(name, child)
		switch info, err := root.Stat(inside); {
		case workIsLinked && inside == layout.Work, err == nil && info.IsDir():
			entry.Dir = true
		case err == nil && info.Mode().IsRegular():
			entry.Bytes = info.Size()
		default:
			entry.Closed = true
		}
		listing.Entries = append(listing.Entries, entry)
	}
	return listing, err
}

func readStart(f *os.File, size int64) (events.Browsed, error) {
	raw, err := io.ReadAll(io.LimitReader(f, events.MaxBrowsedBytes))
	if err != nil {
		return events.Browsed{}, err
	}
	text, err := files.Text(bytes.NewReader(raw), len(raw))
	if err != nil || strings.ContainsRune(text, 0) {
		return events.Browsed{Bytes: size, Binary: true}, nil //nolint:nilerr // What cannot be decoded is no text.
	}
	return events.Browsed{Bytes: size, Text: text, Truncated: size > events.MaxBrowsedBytes}, nil
}
