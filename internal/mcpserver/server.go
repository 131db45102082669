// Package mcpserver gives an agent the tools of OATS over the Model Context
// Protocol. It is a client of the bus. Lifecycle says which instances are the
// caller's, and what a child may do; every tool asks it first.
package mcpserver

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Options say for whom a server acts.
type Options struct {
	// Home is the caller's.
	Home string
	// Env is for a caller that has no session.
	Env environ.Env
	// Connect is not called before the first tool is, so listing them needs no daemon.
	Connect func() (*client.Client, error)
}

type server struct {
	Options

	mu  sync.Mutex
	bus *client.Client
	// met has each relative that was ever seen, by name and by home.
	met map[string]events.Ref
}

// Serve answers one client until its input or ctx ends.
func Serve(ctx context.Context, o Options, in io.Reader, out io.WriteCloser) error {
	s := mcp.NewServer(&mcp.Implementation{Name: "oats", Version: version.Version}, &mcp.ServerOptions{
		Instructions: "You are an instance in an OATS team. These tools act on you and on your descendants, and on no other instance.",
	})
	(&server{Options: o, met: map[string]events.Ref{}}).addTools(ctx, s)
	if err := s.Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(in), Writer: out}); err != nil {
		return events.Errorf(events.CodeBadArgs, "the MCP session broke off: %v", err).WithRemedy("have an MCP client run this; it takes one JSON-RPC message a line")
	}
	return nil
}

// call is one use of a tool, with the caller's kin as it is now.
type call struct {
	*server
	kin events.Kin
}

func (s *server) connect() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bus == nil {
		s.bus, err = s.Connect()
	}
	return err
}

func (s *server) meet(ref events.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.met[ref.Instance], s.met[ref.Home] = ref, ref
}

func (s *server) begin(ctx context.Context) (c call, err error) {
	if c.server, err = s, s.connect(); err == nil {
		c.kin, err = client.Ask(ctx, s.bus, events.ListKin, events.Target{Home: s.Home})
	}
	for _, r := range c.kin.Instances {
		s.meet(r.Ref)
	}
	return c, err
}

// add registers a tool, which ends with the server too. A failure is its result, in the shape of the command line's.
func add[In any](life context.Context, to *mcp.Server, s *server, tool *mcp.Tool, run func(call, context.Context, In) (any, error)) {
	mcp.AddTool(to, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		var out any
		c, err := s.begin(ctx)
		if err == nil {
			out, err = run(c, ctx, in)
		}
		if err != nil {
			return &mcp.CallToolResult{IsError: true}, map[string]any{"error": events.Classify(err, events.CodeInternal)}, nil
		}
		return nil, out, nil
	})
}

func (c call) self() events.Relative { return c.kin.Instances[0] }

// relative is [call.named], or with no name the caller.
func (c call) relative(name string) (events.Relative, error) {
	if name == "" {
		return c.self(), nil
	}
	return c.named(name)
}

// named finds a relative by its name or its home.
func (c call) named(name string) (events.Relative, error) {
	var found []events.Relative
	var names []string
	for _, r := range c.kin.Instances {
		if names = append(names, r.Instance); r.Instance == name || r.Home == name {
			found = append(found, r)
		}
	}
	switch len(found) {
	case 0:
		return events.Relative{}, events.Errorf(events.CodeOutOfScope, "%q is neither you nor a living descendant of yours", name).WithRemedy("%s", suggest.OneOf(name, names))
	case 1:
		return found[0], nil
	}
	return events.Relative{}, events.Errorf(events.CodeAmbiguousInstance, "%q names %s and %s", name, found[0].Home, found[1].Home).WithRemedy("give its home")
}

// retired returns a relative that was met before, and is there no more.
func (c call) retired(ctx context.Context, name string) (events.Ref, bool) {
	c.mu.Lock()
	ref, met := c.met[name]
	c.mu.Unlock()
	if !met {
		return ref, false
	}
	_, err := client.Ask(ctx, c.bus, events.Locate, events.Target{Home: ref.Home})
	return ref, errors.Is(err, events.CodeUnknownInstance)
}

func target(r events.Relative) events.Target { return events.Target{Home: r.Home, SpawnID: r.SpawnID} }

// onBehalf has a request carry the environment of the caller's session, since a
// harness may give its MCP servers only a part of that. An id holds for this instance alone.
func (c call) onBehalf(ctx context.Context, requestID string) []client.Option {
	env, _ := client.Ask(ctx, c.bus, events.SessionEnv, c.self().Ref) // It need have no session.
	if env == nil {
		env = c.Env
	}
	options := []client.Option{client.WithEnv(environ.Env(env).With(map[string]string{"OATS_INSTANCE_HOME": c.self().Home}))}
	if requestID != "" {
		options = append(options, client.WithID("mcp-"+events.Key(c.self().Home+"\x00"+c.self().SpawnID+"\x00"+requestID)))
	}
	return options
}
