package cli

import (
	"encoding/json"
	"fmt"
	"image/color"
	"io"
	"os"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/events"
)

// printer writes text for people. All that passes through it is made harmless
// to a terminal; only its own styles get through.
type printer struct {
	w        io.Writer
	terminal bool
	colour   bool
	fd       int
	// machine holds the flag and the name with which a suggested command acts where this call does.
	machine []string
}

func newPrinter(f *os.File, env environ.Env) printer {
	p := printer{w: f, fd: int(f.Fd())}
	p.terminal = term.IsTerminal(p.fd) && env.Get("TERM") != "dumb"
	p.colour = p.terminal && env.Get("NO_COLOR") == ""
	return p
}

// styled is text with a meaning. It is the only way to colour anything.
type styled struct {
	text   string
	colour color.Color
	bold   bool
}

func plain(text string) styled  { return styled{text: text} }
func strong(text string) styled { return styled{text: text, bold: true} }
func faint(text string) styled  { return styled{text: text, colour: lipgloss.BrightBlack} }
func good(text string) styled   { return styled{text: text, colour: lipgloss.Green} }
func warn(text string) styled   { return styled{text: text, colour: lipgloss.Yellow} }
func bad(text string) styled    { return styled{text: text, colour: lipgloss.Red} }

func (p printer) paint(s styled) string {
	if !p.colour || s.text == "" || s.colour == nil && !s.bold {
		return s.text
	}
	style := lipgloss.NewStyle().Bold(s.bold)
	if s.colour != nil {
		style = style.Foreground(s.colour)
	}
	return style.Render(s.text)
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(screen.Harmless(text), "\n", " "), "\t", " ")
}

// line prints one line. A failed write to a closed pipe has ended the process already.
func (p printer) line(format string, args ...any) {
	for i, arg := range args {
		switch arg := arg.(type) {
		case styled:
			arg.text = oneLine(arg.text)
			args[i] = p.paint(arg)
		case string:
			args[i] = screen.Harmless(arg)
		}
	}
	_, _ = fmt.Fprintf(p.w, p.aimed(format)+"\n", args...)
}

// table prints aligned rows.
func (p printer) table(indent string, rows [][]styled) {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i].text = oneLine(row[i].text)
			widths[i] = max(widths[i], ansi.StringWidth(row[i].text))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += p.paint(cell) + strings.Repeat(" ", 2+widths[i]-ansi.StringWidth(cell.text))
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, _ = io.WriteString(p.w, out.String())
}

// fit cuts text to the room that a terminal has left beside used columns.
func (p printer) fit(text string, used int) string {
	if width, _, err := term.GetSize(p.fd); p.terminal && err == nil && width > 0 {
		return ansi.Truncate(oneLine(text), max(width-used, 20), "…")
	}
	return text
}

func heading(titles ...string) []styled {
	row := make([]styled, len(titles))
	for i, title := range titles {
		row[i] = faint(title)
	}
	return row
}

// facts prints labelled values, without the empty ones.
func (p printer) facts(pairs ...string) {
	var rows [][]styled
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, []styled{faint(pairs[i]), plain(pairs[i+1])})
		}
	}
	p.table("  ", rows)
}

func age(since time.Time) string {
	switch d := time.Since(since); {
	case since.IsZero():
		return "-"
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, int(d.Seconds())))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	default:
		return fmt.Sprintf("%dd", int(d.Hours()/24))
	}
}

func (a *app) warnings(warnings []string) {
	for _, warning := range warnings {
		a.err.line("%s %s", warn("warning:"), a.err.aimed(warning))
	}
}

// writeJSON prints one line of JSON.
func (a *app) writeJSON(v any) error {
	encoder := json.NewEncoder(a.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// bare prints a JSON answer as it is, unless it is a server's: those are enveloped.
func (a *app) bare(v any) error {
	if a.routed.enveloped {
		return a.envelope(v)
	}
	return a.writeJSON(v)
}

// envelope prints a JSON answer in the envelope of success.
func (a *app) envelope(result any) error {
	return a.writeJSON(struct {
		SchemaVersion int  `json:"schemaVersion"`
		OK            bool `json:"ok"`
		Result        any  `json:"result"`
	}{1, true, a.withOrigin(result)})
}

// report prints a result, in the envelope or else with show.
func report[Res any](a *app, show func(Res)) func(Res, error) error {
	return reportAs(a, a.envelope, show)
}

// reportBare is [report] for the few commands whose JSON has no envelope.
func reportBare[Res any](a *app, show func(Res)) func(Res, error) error {
	return reportAs(a, a.bare, show)
}

func reportAs[Res any](a *app, asJSON func(any) error, show func(Res)) func(Res, error) error {
	return func(result Res, err error) error {
		if err == nil && a.json {
			return asJSON(result)
		} else if err == nil {
			show(result)
		}
		return err
	}
}

// fail is the one place where an error reaches the user.
func (a *app) fail(err error) {
	e := events.Classify(err, events.CodeInternal)
	if e.Remedy = a.err.aimed(e.Remedy); !a.json {
		a.err.line("oats: %s %s", e.Message, bad("["+string(e.Code)+"]"))
		if e.Remedy != "" {
			a.err.line("  %s", e.Remedy)
		}
		return
	}
	// Callers of retire look for a quarantine at the top of the object.
	var kept events.RetireResult
	_ = json.Unmarshal(e.Details, &kept)
	_ = a.writeJSON(struct {
		SchemaVersion      int           `json:"schemaVersion"`
		OK                 bool          `json:"ok"`
		Error              *events.Error `json:"error"`
		RollbackIncomplete []string      `json:"rollbackIncomplete,omitempty"`
		RetainedHome       string        `json:"retainedHome,omitempty"`
	}{1, false, e, kept.RollbackIncomplete, kept.RetainedHome})
}
