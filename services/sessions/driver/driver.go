// Package driver is the process that a holder runs for a structured session,
// where it would run a harness. It speaks the harness's JSON protocol, writes
// the timeline, shows that on its terminal, and takes typed lines from there.
//
// When a harness fails, it starts another on the same conversation at once. If
// that fails too it ends, so a session that runs has a harness.
package driver

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
	"oats.example/oats/services/sessions/holder"
	"oats.example/oats/services/sessions/rpc"
)

// Command is the hidden subcommand of oats that runs [Main].
const Command = "drive"

// Config is what a driver gets from its holder. It holds secrets, and is never stored.
type Config struct {
	Runtime string   `json:"runtime"`
	Argv    []string `json:"argv"`
	// Resume is the conversation that Argv goes on with. Task asks for the opening prompt.
	Resume  harness.Conversation `json:"resume"`
	Task    bool                 `json:"task"`
	Options events.LaunchOptions `json:"options"`
	// Configured names the variables that the config or a hook has added to the environment.
	Configured []string `json:"configured"`
}

// link is the connection to the holder.
type link interface {
	Tell(holder.News) error
	NextOrder() (holder.Order, error)
	Abandon() error
}

type driver struct {
	Config
	link    link
	console *console
	mask    timeline.Mask
	tools   *toolbox
	// fatal takes the reason why the session cannot go on.
	fatal chan error

	mu       sync.Mutex
	timeline *timeline.Writer
	// harness is nil from a failure until the next start. It is ready once the policy has been checked.
	harness         *process
	starting, ready bool
	// started is set once any harness has been ready.
	started bool
	// revived is when the harness last had to be started again, unless it has had a prompt since.
	revived time.Time
	guard   *guardReport
	// conversation is the harness's own, and saved is set once its transcript has been seen.
	conversation harness.Conversation
	saved        bool
	status       events.Structured
	// chosen is the model that was set since the launch.
	chosen string
	turn   rpc.Turn
	// clock measures the turn, and idling the time until its first run.
	clock, idling clock
	// calls has the tool calls of the latest reply that have no result yet, masked.
	calls []events.Entry
	// subagents has the id of each that is at work. omp's outlast an interrupt.
	subagents []string
	// failure is why the last turn failed.
	failure string
	// compacting is set during any compaction, and summarizing during one that we asked for.
	compacting, summarizing bool
	// waiting has the prompts that cannot be sent yet, and sent those that are not in the conversation yet.
	waiting, sent []prompt
	// untasked is set while the task is neither in the conversation nor on its way, and requeuing during [driver.requeue].
	untasked, requeuing bool
	dialogs             []dialog
	// stirs counts the signs of work, so that an answer that one has overtaken is not believed.
	stirs int
	// news is what the holder has yet to hear, and told what it last heard.
	news, told holder.News
}

// Main is the driver process. It returns its exit status.
func Main(dir holder.Dir) int {
	runtime.GOMAXPROCS(1)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	d, err := open(dir)
	if err != nil {
		fmt.Fprintln(os.Stderr, "oats:", err)
		return 1
	}
	orphaned := make(chan struct{})
	d.do(d.begin)
	go d.console.read(d.typed, d.interrupt)
	go func() {
		defer close(orphaned)
		d.obey()
	}()
	status := 1
	select {
	case sig := <-signals:
		number, _ := sig.(syscall.Signal)
		status = 128 + int(number)
	case <-orphaned:
	case err = <-d.fatal:
	}
	d.finish(err)
	// The holder hangs up once it has heard everything.
	if d.link.Abandon() == nil {
		select {
		case <-orphaned:
		case <-time.After(time.Second):
		}
	}
	return status
}

func open(dir holder.Dir) (*driver, error) {
	link, config, err := holder.Drive(dir)
	if err != nil {
		return nil, fmt.Errorf("only a holder starts a driver: %w", err)
	}
	d := &driver{link: link, fatal: make(chan error, 1)}
	if err := json.Unmarshal(config, &d.Config); err != nil {
		return nil, err
	}
	env, configured := os.Environ(), slices.Clone(d.Configured)
	for _, server := range d.Options.MCPServers {
		for name, value := range server.Env {
			env, configured = append(env, name+"="+value), append(configured, name)
		}
	}
	d.mask = timeline.NewMask(env, func(name string) bool { return slices.Contains(configured, name) })
	d.conversation, d.saved, d.status.Permission = d.Resume, d.Resume.Transcript != "", d.Options.Permission
	d.tools = newToolbox(d.Options.MCPServers)
	if d.timeline, err = timeline.Open(dir.File(holder.TimelineFile), 0, 0, d.mask); err == nil {
		d.console, err = newConsole()
	}
	return d, err
}

// begin replays the conversation so far, and starts the harness. The caller holds d.mu.
func (d *driver) begin() {
	if d.saved {
		if err := d.replay(); err != nil {
			d.notice(true, "cannot replay the transcript: %v", err)
		}
	}
	d.untasked = d.Task
	d.queueTask()
	d.launch()
}

func (d *driver) replay() error {
	file, err := os.Open(d.Resume.Transcript)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return rpc.Replay(file, info.Size(), d.add)
}

// finish never gives the lock back, so nothing follows its last word.
func (d *driver) finish(failure error) {
	d.mu.Lock()
	p := d.harness
	if failure != nil {
		d.end(d.turn.Broken(failure.Error()))
		d.notice(true, "%v", failure)
		d.news.Failure = d.safe(failure)
	}
	d.end(d.turn.Stopped())
	d.tell()
	if p != nil {
		p.fail(errors.New("the session was stopped"))
	}
}

// obey carries out the holder's orders until that hangs up.
func (d *driver) obey() {
	for {
		order, err := d.link.NextOrder()
		switch {
		case err != nil:
			return
		case order.Command != nil:
			go d.carryOut(*order.Command)
		case order.Interrupt:
			d.interrupt()
		default:
			d.do(func() { d.prompt(order.Text) })
		}
	}
}

// do makes a change with the lock held, and then tells the holder what has come of it.
func (d *driver) do(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	d.flush()
	d.clock.run(d.Options.Timeout > 0 && d.turn.Open() && len(d.dialogs) == 0, d.Options.Timeout, d.timeOut)
	if d.turn.Takes() {
		d.idling.reset()
	} else {
		d.idling.run(len(d.dialogs) == 0 && !d.compacting, runLimit, d.neverRan)
	}
	d.tell()
}

// tell sends the holder what is news to it. The caller holds d.mu.
func (d *driver) tell() {
	n := d.news
	n.Structured, n.Timeline, n.Ready = d.status, d.timeline.Size, d.started
	for _, open := range d.dialogs {
		n.Structured.Pending = append(n.Structured.Pending, open.Question)
	}
	if n.Signal = n.Signal.Complete(); d.conversation.ID != "" {
		n.Signal.Conversation = new(d.conversation)
	}
	switch {
	case len(d.dialogs) > 0:
		n.Signal.Opens, n.Signal.Reason = d.dialogs[0].ID, d.dialogs[0].reason()
	case d.starting:
		n.Signal.State, n.Signal.Reason = events.StateStarting, d.failure
	case d.turn.Open() || d.compacting || d.summarizing || d.requeuing:
		n.Signal.State = events.StateWorking
	case len(d.subagents) > 0:
		n.Signal.State, n.Signal.Reason, n.Background = events.StateWorking, "a subagent is at work in the background", true
	case d.failure != "":
		n.Signal.State, n.Signal.Reason = events.StateError, d.failure
	default:
		n.Signal.State = events.StateIdle
	}
	if !reflect.DeepEqual(d.news, holder.News{}) || !reflect.DeepEqual(n, d.told) {
		_ = d.link.Tell(n) // If the holder is gone, obey sees that.
	}
	n.Signal.Prompt, n.Signal.Summary, n.Lost, n.Outcome = nil, nil, nil, nil
	d.news, d.told = holder.News{}, n
}

// add puts an entry on the timeline and on the console. The caller holds d.mu.
func (d *driver) add(e events.Entry) {
	if e.Kind == events.EntryUsage {
		d.status.Usage = d.status.Usage.Plus(*e.Usage)
	}
	e, err := d.timeline.Add(e)
	switch e.Kind {
	case events.EntryToolCall:
		d.calls = append(d.calls, e)
	case events.EntryToolResult:
		d.calls = slices.DeleteFunc(d.calls, func(call events.Entry) bool { return call.ID == e.ID })
	}
	if d.console.show(e); err != nil {
		d.console.show(events.Entry{Kind: events.EntryNotice, Text: "that is not on the timeline: " + err.Error()})
	}
}

func (d *driver) notice(failed bool, format string, args ...any) {
	e := events.Entry{Kind: events.EntryNotice, Text: fmt.Sprintf(format, args...)}
	if failed {
		e.Status = events.EntryFailed
	}
	if strings.TrimSpace(e.Text) != "" {
		d.add(e)
	}
}

// safe returns an error that may be stored.
func (d *driver) safe(err error) *events.Error {
	failure := *events.Classify(err, events.CodeHarnessFailed)
	failure.Message = timeline.Cut(d.mask.Text(failure.Message), 2000)
	failure.Remedy = cmp.Or(d.mask.Text(failure.Remedy), "`oats harness list` says whether it runs, and with which models")
	return &failure
}
