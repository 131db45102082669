package mcpserver

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (s *server) addTools(life context.Context, to *mcp.Server) {
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true}
	add(life, to, s, &mcp.Tool{Name: "status", Annotations: reads,
		Description: "List yourself and your descendants with their states, and the souls that you can spawn."}, call.status)
	add(life, to, s, &mcp.Tool{Name: "spawn",
		Description: "Start a child agent from a soul. It may do no more than you may. Success means that it started, not that its task is done."}, call.spawn)
	add(life, to, s, &mcp.Tool{Name: "send",
		Description: "Queue a message for a descendant. It is delivered once, in order. Success means that it is queued."}, call.send)
	add(life, to, s, &mcp.Tool{Name: "wait", Annotations: reads,
		Description: "Wait until a descendant is in one of some states. Idle does not mean that its task succeeded. After E_TIMEOUT, wait again."}, call.wait)
	add(life, to, s, &mcp.Tool{Name: "retire",
		Description: "Stop and remove a descendant, or yourself. Its branch stays, and what it has not committed is saved."}, call.retire)
	add(life, to, s, &mcp.Tool{Name: "operations", Annotations: reads,
		Description: "List the operations that capabilities declare for you or for a descendant, with their arguments."}, call.operations)
	add(life, to, s, &mcp.Tool{Name: "operation",
		Description: "Run one of the operations that the tool operations lists."}, call.operation)
}

type about struct {
	Instance string `json:"instance,omitempty" jsonschema:"the name of a descendant; by default yourself"`
}

type repeatable struct {
	RequestID string `json:"requestId,omitempty" jsonschema:"any id of yours; a call that repeats it returns the first outcome and does nothing"`
}

type statusArgs struct {
	Instance string `json:"instance,omitempty" jsonschema:"list only the instance of this name"`
}

func (c call) status(_ context.Context, in statusArgs) (any, error) {
	r, err := c.relative(in.Instance)
	if in.Instance != "" {
		c.kin.Instances = []events.Relative{r}
	}
	return c.kin, err
}

type spawnArgs struct {
	Soul    string `json:"soul" jsonschema:"one of the souls that status lists"`
	Task    string `json:"task" jsonschema:"all that the child needs to know; it does not see your conversation"`
	Purpose string `json:"purpose,omitempty" jsonschema:"a word or two for its name"`
	Model   string `json:"model,omitempty" jsonschema:"a model in place of the soul's, as [provider/]id"`
	Base    string `json:"base,omitempty" jsonschema:"the branch or commit that its worktree starts from, such as your own branch"`
	repeatable
}

func (c call) spawn(ctx context.Context, in spawnArgs) (any, error) {
	req, err := client.Ask(ctx, c.bus, events.ConfineSpawn, events.ChildRequest{Home: c.Home, Soul: in.Soul, Task: in.Task, Purpose: in.Purpose, Model: in.Model, Base: in.Base}, c.onBehalf(ctx, "")...)
	if err != nil {
		return nil, err
	}
	child, err := client.Do(ctx, c.bus, events.Spawn, req, c.onBehalf(ctx, in.RequestID)...)
	if err == nil {
		c.meet(events.Ref{Instance: child.Instance, Home: child.Home, Agent: child.Agent})
	}
	return child, err
}

type sendArgs struct {
	Instance string `json:"instance" jsonschema:"the name of a descendant"`
	Text     string `json:"text"`
	Now      bool   `json:"now,omitempty" jsonschema:"steer its running turn, and do not wait for that to end"`
	repeatable
}

func (c call) send(ctx context.Context, in sendArgs) (any, error) {
	r, err := c.named(in.Instance)
	if err != nil {
		return nil, err
	}
	return client.Do(ctx, c.bus, events.Send, events.SendRequest{Target: target(r), Text: in.Text, Now: in.Now}, c.onBehalf(ctx, in.RequestID)...)
}

type waitArgs struct {
	Instance   string   `json:"instance" jsonschema:"the name of a descendant"`
	For        []string `json:"for,omitempty" jsonschema:"any of idle, needs-input, error, stopped, retired and working; by default all but working"`
	TimeoutSec float64  `json:"timeoutSec,omitempty" jsonschema:"how many seconds to wait; by default 50, and at most 3600"`
}

func (c call) wait(ctx context.Context, in waitArgs) (any, error) {
	if len(in.For) == 0 {
		in.For = slices.DeleteFunc(client.Awaitable(), func(name string) bool { return name == string(events.StateWorking) })
	}
	states, err := client.ParseStates(in.For)
	if err != nil {
		return nil, err
	}
	r, err := c.named(in.Instance)
	switch {
	case in.TimeoutSec < 0 || in.TimeoutSec > 3600:
		return nil, events.Errorf(events.CodeBadArgs, "a wait cannot last %v seconds", in.TimeoutSec).WithRemedy("give at most 3600")
	case err != nil:
		if ref, gone := c.retired(ctx, in.Instance); gone && (slices.Contains(in.For, "retired") || slices.Contains(in.For, "stopped")) {
			return events.SessionInfo{Ref: ref, Session: events.Session{State: client.StateRetired}}, nil
		}
		return nil, err
	case r.Home == c.self().Home:
		return nil, events.Errorf(events.CodeBadArgs, "you cannot wait for yourself").WithRemedy("name a descendant")
	}
	// Clients commonly give up on a tool after a minute.
	limit := time.Duration(cmp.Or(in.TimeoutSec, 50) * float64(time.Second))
	return c.bus.AwaitState(client.WaitAtMost(ctx, limit), events.SessionTarget{Target: target(r)}, states...)
}

type retireArgs struct {
	Instance string `json:"instance" jsonschema:"the name of a descendant, or your own to end your session"`
	Cascade  bool   `json:"cascade,omitempty" jsonschema:"first retire the instances that are attached to its work tree"`
}

func (c call) retire(ctx context.Context, in retireArgs) (any, error) {
	r, err := c.named(in.Instance)
	if err != nil {
		return nil, err
	}
	req := events.RetireRequest{Target: target(r), Cascade: in.Cascade}
	if r.Home == c.self().Home {
		return client.Do(ctx, c.bus, events.RetireSelf, req, c.onBehalf(ctx, "")...)
	}
	return client.Do(ctx, c.bus, events.Retire, req, c.onBehalf(ctx, "")...)
}

// operation is one that a capability declares. Its name is LAYER:NAME.
type operation struct {
	Name        string                `json:"name"`
	Kind        string                `json:"kind"`
	Description events.Optional       `json:"description"`
	Args        []events.OperationArg `json:"args"`
	// Unavailable says why it cannot run now.
	Unavailable events.Optional `json:"unavailable,omitempty"`

	onScope bool
}

// declared returns the operations of the providers that an instance has.
func (c call) declared(ctx context.Context, name string) (r events.Relative, all []operation, err error) {
	if r, err = c.relative(name); err != nil {
		return r, nil, err
	}
	inspection, err := client.Ask(ctx, c.bus, events.Inspect, events.Selector{Home: r.Home}, c.onBehalf(ctx, "")...)
	all = []operation{}
	for _, capability := range inspection.Capabilities {
		if layer := string(capability.Layer); layer == "" || string(inspection.Layers[layer].ID) != capability.ID {
			continue
		}
		for _, o := range capability.Operations {
			all = append(all, operation{string(capability.Layer) + ":" + o.Name, o.Kind, o.Description, o.Args, o.Reason, o.Context != events.ContextHome})
		}
	}
	return r, all, err
}

func (c call) operations(ctx context.Context, in about) (any, error) {
	_, all, err := c.declared(ctx, in.Instance)
	return map[string]any{"operations": slices.DeleteFunc(all, func(o operation) bool { return o.onScope })}, err
}

type operationArgs struct {
	Operation string            `json:"operation" jsonschema:"its name, such as knowledge:harvest"`
	Args      map[string]string `json:"args,omitempty" jsonschema:"its arguments, by name"`
	about
	repeatable
}

func (c call) operation(ctx context.Context, in operationArgs) (any, error) {
	r, all, err := c.declared(ctx, in.Instance)
	i := slices.IndexFunc(all, func(o operation) bool { return o.Name == in.Operation })
	req := events.OperationRequest{Selector: events.Selector{Home: r.Home}, Operation: in.Operation, Args: in.Args}
	switch {
	case err != nil:
		return nil, err
	case i < 0:
		return nil, events.Errorf(events.CodeBadArgs, "%s has no operation %q", r.Instance, in.Operation).WithRemedy("the tool operations lists them")
	case all[i].onScope:
		return nil, events.Errorf(events.CodeOutOfScope, "%s acts on the whole workspace, as its operator", in.Operation).WithRemedy("the tool operations lists those that you can run")
	case all[i].Kind == events.OperationView:
		return client.Ask(ctx, c.bus, events.ViewOperation, req, c.onBehalf(ctx, "")...)
	}
	return client.Do(ctx, c.bus, events.RunOperation, req, c.onBehalf(ctx, in.RequestID)...)
}
