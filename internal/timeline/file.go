// Package timeline stores the entries of a structured session, masks the
// secrets in them, and puts them in words. Its [Mask] also serves
// the turn record, and the words of agents that reach an event.
package timeline

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// maxContent bounds an entry's text, its input and its image, each in bytes.
const maxContent = 4 << 20

// pageSize is the number of bytes after which a page ends.
const pageSize = 1 << 20

// Writer appends to a timeline.
type Writer struct {
	file *os.File
	mask Mask
	seq  int
	// Size is the length of what has been written.
	Size int64
}

// Open continues the timeline in a file whose last whole entry has the number seq, and ends at size.
func Open(path string, seq int, size int64, mask Mask) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		err = file.Truncate(size)
	}
	return &Writer{file: file, mask: mask, seq: seq, Size: size}, err
}

// Add stores an entry, and returns it as it is stored. If that fails, the next takes its place in the file.
func (w *Writer) Add(e events.Entry) (events.Entry, error) {
	// Masking comes first, so that no cut leaves the start of a secret.
	e = w.mask.entry(e)
	if len(e.Text) > maxContent {
		e.Text, e.Truncated = Cut(e.Text, maxContent), true
	}
	if len(e.Input) > maxContent {
		e.Input, e.Truncated = nil, true
	}
	if e.Image != nil && len(e.Image.Data) > maxContent {
		e.Image, e.Truncated = &events.Image{MIMEType: e.Image.MIMEType}, true
	}
	w.seq++
	e.Seq, e.At = w.seq, cmp.Or(e.At, time.Now().UTC())
	line, err := stored.Encode(e)
	if err == nil {
		_, err = w.file.WriteAt(line, w.Size)
	}
	if err == nil {
		w.Size += int64(len(line))
	}
	return e, err
}

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }

// Page is some entries. Next is the offset that follows them, and More says that there are others.
type Page struct {
	Entries []events.Entry
	Next    int64
	More    bool
}

// Read returns the entries that begin at an offset, and end before the limit.
func Read(path string, offset, limit int64) (Page, error) {
	page := Page{Entries: []events.Entry{}, Next: offset}
	var failure error
	err := scan(path, offset, limit, func(line []byte) bool {
		if page.More = page.Next-offset >= pageSize; page.More {
			return false
		}
		var e events.Entry
		if e, failure = stored.Decode[events.Entry](path, line); errors.Is(failure, events.CodeNewerFormat) {
			return false
		} else if failure == nil {
			page.Entries = append(page.Entries, e)
		}
		page.Next, failure = page.Next+int64(len(line)), nil // A damaged line does not hide the rest.
		return true
	})
	return page, cmp.Or(err, failure)
}

// Tail returns the offset of the last n entries before the limit.
func Tail(path string, n int, limit int64) (int64, error) {
	starts := []int64{0}
	err := scan(path, 0, limit, func(line []byte) bool {
		starts = append(starts, starts[len(starts)-1]+int64(len(line)))
		return true
	})
	return starts[max(0, len(starts)-1-n)], err
}

// scan passes on whole lines, for as long as they are wanted.
func scan(path string, offset, limit int64, take func(line []byte) bool) error {
	file, err := os.Open(path)
	if files.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, offset, max(0, limit-offset))); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || !take(line) {
			return err
		}
	}
}
