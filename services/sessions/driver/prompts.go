package driver

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/rpc"
)

// prompt is text that is on its way into the conversation.
type prompt struct {
	id, text string
	task     bool
}

// prompt begins a turn, or steers the one under way. The caller holds d.mu.
func (d *driver) prompt(text string) {
	d.queueTask()
	d.waiting = append(d.waiting, prompt{text: text})
}

// queueTask wraps the task as these harnesses do a file on their command line. The caller holds d.mu.
func (d *driver) queueTask() {
	if !d.untasked {
		return
	}
	path := filepath.Join(os.Getenv("OATS_INSTANCE_HOME"), layout.Task)
	text, err := os.ReadFile(path)
	if err != nil {
		text = []byte("It cannot be read: " + err.Error())
	}
	d.untasked = false
	d.waiting = append(d.waiting, prompt{text: fmt.Sprintf("<file name=\"%s\">\n%s\n</file>\n", path, strings.TrimRight(string(text), "\n")), task: true})
}

// flush sends the prompts that wait, once the harness takes any. The caller holds d.mu.
func (d *driver) flush() {
	for len(d.waiting) > 0 && d.ready && !d.compacting && !d.summarizing && !d.requeuing && d.turn.Takes() {
		p := d.waiting[0]
		p.id = events.NewID()
		d.waiting, d.sent, d.failure = d.waiting[1:], append(d.sent, p), ""
		d.stirs, d.revived = d.stirs+1, time.Time{}
		d.turn.Prompted()
		d.harness.send(rpc.Command{ID: p.id, Type: "prompt", Message: p.text, StreamingBehavior: "steer"})
	}
}

// lose gives up on prompts. Only the task is sent again, ahead of the next message. The caller holds d.mu.
func (d *driver) lose(prompts ...prompt) {
	for _, p := range prompts {
		d.news.Lose(p.text)
		d.untasked = d.untasked || p.task
	}
}

// requeue takes back the steering that an abort has left in pi's queue, where it would wait for a later prompt. The caller holds d.mu.
func (d *driver) requeue(p *process) {
	if len(d.sent) == 0 || d.requeuing {
		return
	}
	d.requeuing = true
	go func() {
		var queue struct{ Steering []string }
		_ = p.call(rpc.Command{Type: "clear_queue"}, patience, &queue) // If that fails, there is nothing to send again.
		d.do(func() {
			d.requeuing = false
			for _, text := range slices.Backward(queue.Steering) {
				d.taken(text)
				d.waiting = slices.Insert(d.waiting, 0, prompt{text: text})
			}
		})
	}()
}

// taken forgets the prompts that a text holds. The caller holds d.mu.
func (d *driver) taken(text string) {
	d.sent = slices.DeleteFunc(d.sent, func(p prompt) bool { return strings.Contains(text, strings.TrimSpace(p.text)) })
}

// answered takes the response to a prompt. omp may accept a prompt first, and refuse it later.
func (d *driver) answered(p *process, f rpc.Frame) {
	i := slices.IndexFunc(d.sent, func(p prompt) bool { return p.id == f.ID })
	switch refused := f.Type == "response" && !f.Success; {
	case i < 0 && refused:
		d.notice(true, "%s refused %s: %s", d.Runtime, f.Command, f.Error)
		return
	case i < 0 || !refused && !f.Handled():
		return
	case !refused:
		d.sent[i].task = false // An extension has dealt with it.
		d.turn.Handled()
		d.probe(p, 0)
	default:
		reason := d.Runtime + " refused the prompt: " + f.Error
		if last := d.turn.Refused(reason); last != nil {
			d.end(last)
		} else {
			d.notice(true, "%s", reason)
		}
	}
	d.lose(d.sent[i])
	d.sent = slices.Delete(d.sent, i, i+1)
}
