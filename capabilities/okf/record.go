package okf

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// watermarkFile, in a home, says how far each thread of its turn record has been harvested.
const watermarkFile = ".okf-harvest-record.json"

type watermark struct {
	Threads map[string]mark `json:"threads"`
}

type mark struct {
	Until       string    `json:"untilTurnId"`
	Turns       int       `json:"turns"`
	HarvestedAt time.Time `json:"harvestedAt"`
}

// window is the turns of a thread that one harvest reads.
type window struct {
	Thread string `json:"thread"`
	After  string `json:"afterTurnId,omitempty"`
	Until  string `json:"untilTurnId"`
	Turns  int    `json:"turns"`
	// Root is the record's directory if that is not the usual one. A harvester does not inherit the variable.
	Root string `json:"root,omitempty"`
}

type recordPlan struct {
	Threads []window `json:"threads"`
}

func planOf(windows []window) *recordPlan {
	if len(windows) == 0 {
		return nil
	}
	return &recordPlan{windows}
}

func (w window) command() string {
	return shell.Join(append([]string{"oats"}, w.recall("--until", w.Until)...)...)
}

func (w window) recall(flags ...string) []string {
	if w.After != "" {
		flags = append(flags, "--after", w.After)
	}
	if w.Root != "" {
		flags = append(flags, "--root", w.Root)
	}
	return append([]string{"recall", "--thread", w.Thread}, flags...)
}

// callOats decodes the bare JSON that a command of the record prints.
func callOats(ctx context.Context, r *kit.Run, into any, args ...string) error {
	out, err := proc.Run(ctx, proc.Cmd{Argv: append([]string{r.Env.Get("OATS_CLI_BIN")}, args...), Dir: "/", Env: r.Env, Limit: 16 << 20})
	if err != nil {
		return fmt.Errorf("oats %s: %w", args[0], err)
	}
	return json.Unmarshal(out.Stdout, into)
}

// keepRecord captures a retiring instance's last turns, while its home still says which they are.
func keepRecord(ctx context.Context, r *kit.Run) error {
	if _, err := instancefile.Read(r.Home()); err != nil || !slices.Contains(events.Runtimes(), r.Env.Get("OATS_RUNTIME")) {
		return nil //nolint:nilerr // Nothing says what its turns are.
	}
	return callOats(ctx, r, &struct{}{}, "capture", "--home", r.Home(), "--quiet")
}

// readWatermark takes a damaged file for none: turns are then read twice, not lost.
func readWatermark(home string) watermark {
	var w watermark
	if text, err := files.ReadText(filepath.Join(home, watermarkFile), 1<<20); err != nil || json.Unmarshal([]byte(text), &w) != nil || w.Threads == nil {
		return watermark{Threads: map[string]mark{}}
	}
	return w
}

func moveWatermark(h *harvest) error {
	if len(h.Windows) == 0 || homeGone(h.Source.Home) {
		return nil
	}
	marks := readWatermark(h.Source.Home)
	for _, w := range h.Windows {
		marks.Threads[w.Thread] = mark{Until: w.Until, Turns: w.Turns, HarvestedAt: time.Now().UTC()}
	}
	return files.WriteJSON(filepath.Join(h.Source.Home, watermarkFile), marks)
}

// planWindows sizes a window for each thread that has turns past its watermark.
func planWindows(ctx context.Context, r *kit.Run, h *harvest) (windows []window, err error) {
	var captured struct {
		Sessions []struct{ Thread, AfterTurnID, LastTurnID string }
	}
	if err := callOats(ctx, r, &captured, "capture", "--home", h.Source.Home, "--quiet"); err != nil {
		return nil, err
	}
	marks := readWatermark(h.Source.Home)
	for _, session := range captured.Sessions {
		w := window{Thread: session.Thread, After: cmp.Or(marks.Threads[session.Thread].Until, session.AfterTurnID), Root: r.Env.Get("TURN_RECORD_ROOT")}
		if w.After == session.LastTurnID {
			continue
		}
		unsized := w.size(ctx, r, h.Settings)
		if unsized != nil && strings.Contains(unsized.Error(), "--after: no turn") {
			w.After = ""
			unsized = w.size(ctx, r, h.Settings)
		}
		if err = errors.Join(err, unsized); w.Turns > 0 {
			windows = append(windows, w)
		}
	}
	return windows, err
}

// size takes as many turns as both caps allow, and at least one.
func (w *window) size(ctx context.Context, r *kit.Run, s settings) error {
	var page struct {
		Turns []struct {
			ID    string
			Bytes int
		}
	}
	err := callOats(ctx, r, &page, w.recall("--json", "--ids-only", "--limit", strconv.Itoa(max(s.WindowTurns, 1)))...)
	room := s.WindowBytes
	for _, turn := range page.Turns {
		if room -= turn.Bytes; room < 0 && w.Turns > 0 {
			break
		}
		w.Until, w.Turns = turn.ID, w.Turns+1
	}
	return err
}
