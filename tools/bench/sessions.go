package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"
)

func sessionScenarios() []scenario {
	return []scenario{{"echo", keystrokeEcho}, {"output", terminalOutput}, {"idle", idleSessions}}
}

// player is a harness that prints the file named by each line that it reads, and then a mark.
const player = "#!/bin/sh\necho ready\nwhile read -r file; do cat \"$file\"; printf '\\033[m\\r\\nplayed-%s\\n' $((n += 1)); done\n"

// viewer is a client on a terminal of 120 by 40 cells that reads as fast as it can.
type viewer struct {
	*bench
	terminal *os.File
	buffer   []byte
	played   int
}

// view returns once the client shows the text.
func (b *bench) view(text, program string, args ...string) *viewer {
	v := &viewer{bench: b, buffer: make([]byte, 64<<10)}
	cmd := b.Command(b.repo, program, args...)
	if cmd.Env = append(slices.Clone(cmd.Env), "TERM=xterm-256color"); b.err == nil {
		v.terminal, b.err = pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
	}
	v.expect("", text)
	return v
}

// expect types keys, and returns how long it took until text showed.
func (v *viewer) expect(keys, text string) time.Duration {
	start := time.Now()
	if v.err == nil {
		_, v.err = v.terminal.WriteString(keys)
	}
	for kept := 0; v.err == nil; {
		var n int
		if n, v.err = v.terminal.Read(v.buffer[kept:]); bytes.Contains(v.buffer[:kept+n], []byte(text)) {
			break
		}
		kept = copy(v.buffer, v.buffer[max(0, kept+n-len(text)):kept+n])
	}
	return time.Since(start)
}

func (v *viewer) play(file string) time.Duration {
	v.played++
	return v.expect(filepath.Join(v.Dir, file)+"\r", fmt.Sprint("played-", v.played))
}

// viewers starts the same harness under oats and under tmux, and attaches to both.
func (b *bench) viewers(harness string) (oats, tmux *viewer) {
	if b.workspace(20); b.err == nil && !b.Offer("tmux") {
		b.err = errors.New("tmux, which is the baseline, is not installed")
	} else if b.err == nil {
		b.err = b.Write("bin/pi", harness)
	}
	b.spawn("viewed")
	return b.view("ready", "oats", "attach", "dev-viewed"), b.view("ready", "tmux", "-u", "-f", "/dev/null", "set", "-g", "status", "off", ";", "new-session", filepath.Join(b.Bin, "pi"), "--")
}

func keystrokeEcho(b *bench) []row {
	oats, tmux := b.viewers("#!/bin/sh\nstty raw -echo\necho ready\nexec cat\n")
	var ours, theirs series
	for i := range 100 * b.rounds {
		// No escape sequence holds these two.
		key := []string{"é", "ü"}[i%2]
		ours, theirs = append(ours, oats.expect(key, key)), append(theirs, tmux.expect(key, key))
		time.Sleep(time.Millisecond)
	}
	worst := func(s series) series { return slices.Sorted(slices.Values(s))[len(s)*99/100:][:1] }
	return []row{
		{work: "keystroke echo, median", oats: ours, against: "tmux", baseline: theirs},
		{work: "keystroke echo, 99th percentile", oats: worst(ours), target: 2 * time.Millisecond},
		{work: "  the same in tmux", oats: worst(theirs)},
	}
}

// recordings writes 8 MB of each kind of output, and returns the kinds.
func (b *bench) recordings() []string {
	lines := map[string]func(i int) string{
		"scrolling": func(i int) string { return fmt.Sprintf("%7d %s\n", i, strings.Repeat("some output ", 1+i%8)) },
		"coloured": func(i int) string {
			return strings.Repeat(fmt.Sprintf("\x1b[3%dmword ─ %d\x1b[m ", i%8, i), 1+i%6) + "\n"
		},
		"redrawing": func(i int) string {
			return fmt.Sprintf("\x1b[%d;1H\x1b[1;3%dm%7d\x1b[m %s\x1b[K", 1+i%39, i%8, i, strings.Repeat("a row redrawn ", 1+i%7))
		},
	}
	for kind, line := range lines {
		var text strings.Builder
		for i := 0; text.Len() < 8e6; i++ {
			text.WriteString(line(i))
		}
		b.err = errors.Join(b.err, b.Write(kind, text.String()))
	}
	return []string{"scrolling", "coloured", "redrawing"}
}

func terminalOutput(b *bench) (rows []row) {
	oats, tmux := b.viewers(player)
	for _, kind := range b.recordings() {
		r := row{work: "8 MB of " + kind + " output, attached", against: "tmux", target: time.Nanosecond}
		for range 1 + b.rounds/4 {
			r.oats, r.baseline = append(r.oats, oats.play(kind)), append(r.baseline, tmux.play(kind))
		}
		rows = append(rows, r)
	}
	again := row{work: "attach to a full scrollback"}
	oats.play("scrolling")
	for range 1 + b.rounds/4 {
		start := time.Now()
		observer := b.view("detaches", "oats", "attach", "dev-viewed", "--observe")
		again.oats = append(again.oats, time.Since(start))
		observer.expect("\x1c", "Detached")
	}
	return append(rows, again)
}

// idleSessions measures sessions that have been viewed and have printed 24 MB each. It needs Linux.
func idleSessions(b *bench) []row {
	const sessions, memoryTarget, diskTarget = 5, 5e6, 4.3e6
	if b.workspace(20); b.err == nil {
		b.err = b.Write("bin/pi", player)
	}
	kinds := b.recordings()
	for i := range sessions {
		b.spawn(fmt.Sprint("i", i))
		v := b.view("ready", "oats", "attach", fmt.Sprint("dev-i", i))
		for _, kind := range kinds {
			v.play(kind)
		}
		v.expect("\x1c", "Detached")
	}
	time.Sleep(3 * time.Second)
	var disk int64
	_ = filepath.WalkDir(filepath.Join(b.State, "sessions"), func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			disk += info.Size()
		}
		return nil
	})
	memory := privateMemory("\x00hold\x00" + b.State)
	summary := fmt.Sprintf("an idle session has %.1f MB of private memory (target: under 5) and %.1f MB on the disk (under 4.3)", float64(memory)/sessions/1e6, float64(disk)/sessions/1e6)
	if b.err == nil && (memory == 0 || memory > sessions*memoryTarget || disk > sessions*diskTarget) {
		b.err = errors.New("MISSED: " + summary)
	} else if b.err == nil {
		fmt.Printf("After 24 MB of output, %s.\n\n", summary)
	}
	return nil
}

// privateMemory adds up the private pages of the processes with this text in their command line.
func privateMemory(text string) (total int64) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if command, _ := os.ReadFile(process + "/cmdline"); bytes.Contains(command, []byte(text)) {
			pages, _ := os.ReadFile(process + "/smaps_rollup")
			for line := range strings.Lines(string(pages)) {
				var kind string
				var kilobytes int64
				if _, _ = fmt.Sscan(line, &kind, &kilobytes); strings.HasPrefix(kind, "Private_") {
					total += kilobytes << 10
				}
			}
		}
	}
	return total
}
