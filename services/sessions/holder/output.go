package holder

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"oats.example/oats/internal/files"
)

// A session's output is kept in files named for the offset at which they
// begin. Only the newest two stay.
const (
	segmentPrefix = "output."
	segmentSize   = 2 << 20
)

type output struct {
	dir  Dir
	file *os.File
	// start is where the open segment begins, and end is the length of all output.
	start, end int64
	// bookmark begins each segment, so that a replay can begin with any.
	bookmark []byte
}

// write drops what a full disk will not take: the harness must not wait for its log.
func (o *output) write(p []byte) {
	if o.file == nil || o.end-o.start >= segmentSize {
		next, err := os.OpenFile(o.dir.segment(o.end), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return
		}
		_ = o.file.Close()
		o.file, o.start, p = next, o.end, slices.Concat(o.bookmark, p)
		starts := o.dir.segments()
		for _, old := range starts[:max(0, len(starts)-2)] {
			_ = os.Remove(o.dir.segment(old))
		}
	}
	n, _ := o.file.Write(p)
	o.end += int64(n)
}

func (d Dir) segment(start int64) string { return d.File(segmentPrefix + strconv.FormatInt(start, 10)) }

func (d Dir) segments() []int64 {
	entries, _ := os.ReadDir(string(d))
	var starts []int64
	for _, entry := range entries {
		if number, ok := strings.CutPrefix(entry.Name(), segmentPrefix); ok {
			if start, err := strconv.ParseInt(number, 10, 64); err == nil {
				starts = append(starts, start)
			}
		}
	}
	slices.Sort(starts)
	return starts
}

// ReadOutput returns what is still kept of the output from offset on, and the offset that follows it.
func (d Dir) ReadOutput(offset int64) (data []byte, next int64, err error) {
	for _, start := range d.segments() {
		segment, err := os.ReadFile(d.segment(start))
		if err != nil && !files.Missing(err) {
			return nil, offset, err
		}
		if end := start + int64(len(segment)); end > offset {
			data, offset = append(data, segment[max(0, offset-start):]...), end
		}
	}
	return data, offset, nil
}
