package tasks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/pkg/events"
)

// The error codes.
const (
	codeUnknown events.Code = "E_TASK_UNKNOWN"
	codeClaimed events.Code = "E_TASK_CLAIMED"
	codeBlocked events.Code = "E_TASK_BLOCKED"
	codeDone    events.Code = "E_TASK_DONE"
	codeNone    events.Code = "E_NO_TASK_READY"
)

// The states of a task. Blocked is an open task that needs one which is not done.
const (
	open    = "open"
	blocked = "blocked"
	claimed = "claimed"
	done    = "done"
)

// actor is an instance or, with no home, the operator.
type actor struct {
	Name string `json:"name"`
	Home string `json:"home,omitempty"`
}

type task struct {
	ID        int       `json:"id"`
	Title     string    `json:"title"`
	Body      string    `json:"body,omitempty"`
	Needs     []int     `json:"needs"`
	State     string    `json:"state"`
	Holder    *actor    `json:"holder,omitempty"`
	CreatedBy string    `json:"createdBy"`
	CreatedAt time.Time `json:"createdAt"`
	// Request is the request id with which it was added, if any.
	Request string `json:"request,omitempty"`
}

func (t task) line() string {
	line := fmt.Sprintf("%-3d %-7s  %s", t.ID, t.State, kit.Headline(t.Title))
	if t.Holder != nil {
		line += "  (" + t.Holder.Name + ")"
	} else if t.State == blocked {
		line += fmt.Sprintf("  (needs %s)", strings.Trim(fmt.Sprint(t.Needs), "[]"))
	}
	return line
}

func (t task) String() string { return t.line() + "\n" + t.Body }

// board is the tasks of a team. A task's id is its place, and it needs only earlier ones, so there are no cycles.
type board struct {
	Tasks []*task `json:"tasks"`
	// Moves holds those that were made with a request id.
	Moves map[string]made `json:"moves,omitempty"`
}

type made struct {
	What string `json:"what"`
	Task int    `json:"task"`
}

// once makes a move, unless it was made already under this request id.
func (b *board) once(request, what string, step func() (*task, error)) (*task, error) {
	if old, repeat := b.Moves[request]; repeat && old.What == what {
		return b.find(strconv.Itoa(old.Task))
	} else if repeat {
		return nil, events.Receipt{ID: request, Command: "tasks"}.Reused()
	}
	t, err := step()
	if err == nil && request != "" {
		if b.Moves == nil {
			b.Moves = map[string]made{}
		}
		b.Moves[request] = made{what, t.ID}
	}
	return t, err
}

func (b *board) find(id string) (*task, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(id, "#"))
	if err != nil || n < 1 || n > len(b.Tasks) {
		return nil, events.Errorf(codeUnknown, "there is no task %q", id).WithRemedy("`oats tasks list` shows their numbers")
	}
	return b.Tasks[n-1], nil
}

// settle says of each task that nobody holds whether it can be claimed.
func (b *board) settle() {
	for _, t := range b.Tasks {
		if t.State == open || t.State == blocked {
			if t.State = open; slices.ContainsFunc(t.Needs, func(id int) bool { return b.Tasks[id-1].State != done }) {
				t.State = blocked
			}
		}
	}
}

func (b *board) add(t *task, needs []string) (*task, error) {
	if at := slices.IndexFunc(b.Tasks, func(old *task) bool { return t.Request != "" && old.Request == t.Request }); at >= 0 {
		if old := b.Tasks[at]; old.Title == t.Title && old.Body == t.Body {
			return old, nil
		}
		return nil, events.Receipt{ID: t.Request, Command: "tasks add"}.Reused()
	}
	t.ID, t.State, t.Needs = len(b.Tasks)+1, open, []int{}
	for _, id := range needs {
		needed, err := b.find(id)
		if err != nil {
			return nil, err
		}
		t.Needs = append(t.Needs, needed.ID)
	}
	b.Tasks = append(b.Tasks, t)
	b.settle()
	return t, nil
}

// claim takes a task or, with no id, the oldest that is open.
func (b *board) claim(id string, who actor) (*task, error) {
	if id == "" {
		at := slices.IndexFunc(b.Tasks, func(t *task) bool { return t.State == open })
		if at < 0 {
			return nil, events.Errorf(codeNone, "no task is open").WithRemedy("`oats tasks list` shows what is claimed or blocked")
		}
		id = strconv.Itoa(at + 1)
	}
	t, err := b.unfinished(id, who, false)
	if err != nil {
		return nil, err
	} else if t.State == blocked {
		return nil, t.errBlocked()
	}
	t.State, t.Holder = claimed, &who
	return t, nil
}

func (t *task) errBlocked() error {
	return events.Errorf(codeBlocked, "task %d needs %s, which are not all done", t.ID, strings.Trim(fmt.Sprint(t.Needs), "[]")).WithRemedy("`oats tasks claim` takes one that is open")
}

// unfinished returns a task that is not done, and that nobody else holds, unless who may overrule that.
func (b *board) unfinished(id string, who actor, overrule bool) (*task, error) {
	t, err := b.find(id)
	switch {
	case err != nil:
		return nil, err
	case t.State == done:
		return nil, events.Errorf(codeDone, "task %d is done", t.ID).WithRemedy("add another if more is needed")
	case t.Holder != nil && *t.Holder != who && !overrule:
		return nil, events.Errorf(codeClaimed, "task %d is held by %s", t.ID, t.Holder.Name).WithRemedy("`oats tasks claim` takes one that is open")
	}
	return t, nil
}

func (b *board) finish(id string, who actor) (*task, error) {
	t, err := b.unfinished(id, who, who.Home == "")
	if err != nil {
		return nil, err
	} else if t.State == blocked && who.Home != "" {
		return nil, t.errBlocked()
	}
	t.State, t.Holder = done, &who
	b.settle()
	return t, nil
}

func (b *board) release(id string, who actor) (*task, error) {
	t, err := b.unfinished(id, who, who.Home == "")
	if err == nil {
		t.State, t.Holder = open, nil
		b.settle()
	}
	return t, err
}

// heldAt lists the tasks that the instance in a home has claimed.
func (b *board) heldAt(home string) []*task {
	return slices.DeleteFunc(slices.Clone(b.Tasks), func(t *task) bool { return t.State != claimed || t.Holder.Home != home })
}
