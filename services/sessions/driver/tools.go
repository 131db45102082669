package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/rpc"
)

// connectLimit is how long an MCP server gets to start and to list its tools.
const connectLimit = 30 * time.Second

// toolbox offers the tools of MCP servers as omp's host tools, each named SERVER_TOOL.
type toolbox struct {
	servers []*server
	// bound is filled once, before the first harness starts.
	bound map[string]hostTool
	// calls has the cancel function of each call under way.
	calls sync.Map
}

type hostTool struct {
	*mcp.Tool
	server *server
}

// server is started again by the first call after it has ended.
type server struct {
	events.MCPServer
	mu      sync.Mutex
	session *mcp.ClientSession
}

func newToolbox(servers []events.MCPServer) *toolbox {
	t := &toolbox{}
	for _, s := range servers {
		t.servers = append(t.servers, &server{MCPServer: s})
	}
	return t
}

func (t *toolbox) connect() error {
	if t.bound != nil {
		return nil
	}
	var group errgroup.Group
	lists := make([][]*mcp.Tool, len(t.servers))
	for i, s := range t.servers {
		group.Go(func() (err error) {
			if lists[i], err = s.list(); err != nil {
				return events.Errorf(events.CodeHarnessFailed, "the MCP server %s failed: %v", s.Name, err).WithRemedy("mend it, or take it out of mcp-servers")
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	t.bound = map[string]hostTool{}
	unfit := regexp.MustCompile(`[^a-zA-Z0-9_-]`)
	for i, s := range t.servers {
		for _, tool := range lists[i] {
			// Providers take no other letters, and at most 64.
			name := fmt.Sprintf("%.64s", unfit.ReplaceAllString(s.Name+"_"+tool.Name, "_"))
			if _, taken := t.bound[name]; taken {
				return events.Errorf(events.CodePolicyRefused, "two tools of MCP servers would both be called %s", name).WithRemedy("give the server another name")
			}
			t.bound[name] = hostTool{tool, s}
		}
	}
	return nil
}

func (s *server) list() (tools []*mcp.Tool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), connectLimit)
	defer cancel()
	session, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

func (s *server) open(ctx context.Context) (*mcp.ClientSession, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil {
		return s.session, nil
	}
	env := environ.Env(os.Environ()).With(s.Env)
	path, found := env.LookPath(s.Command[0])
	if !found {
		return nil, fmt.Errorf("%s is not a program on the PATH", s.Command[0])
	}
	var stderr tail
	cmd := exec.Command(path, s.Command[1:]...) //nolint:noctx // It lives as long as the session.
	cmd.Env, cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = env, &stderr, time.Second, &syscall.SysProcAttr{Setsid: true}
	client := mcp.NewClient(&mcp.Implementation{Name: version.Name, Version: version.Version}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: cmd, TerminateDuration: time.Second}, nil)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, stderr.explain())
	}
	s.session = session
	go func() {
		_ = session.Wait() // The calls under way get the reason.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.session = nil
	}()
	return session, nil
}

func (t *toolbox) names() []string { return slices.Sorted(maps.Keys(t.bound)) }

// offer describes the tools that are allowed. omp shows its model only the essential ones.
func (t *toolbox) offer(disallowed []string) (tools []rpc.HostTool) {
	for _, name := range t.names() {
		if tool := t.bound[name]; !slices.Contains(disallowed, name) {
			tools = append(tools, rpc.HostTool{Name: name, Description: cmp.Or(tool.Description, tool.Name), Parameters: tool.InputSchema, LoadMode: "essential"})
		}
	}
	return tools
}

// run answers a call in the background.
func (t *toolbox) run(f rpc.Frame, send func(rpc.Command)) {
	ctx, cancel := context.WithCancel(context.Background())
	t.calls.Store(f.ID, cancel)
	go func() {
		defer t.cancel(f.ID)
		result, err := t.call(ctx, f)
		if err != nil {
			result = &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: err.Error()}}}
		}
		send(rpc.Command{ID: f.ID, Type: "host_tool_result", Result: convert(result), IsError: result.IsError})
	}()
}

func (t *toolbox) call(ctx context.Context, f rpc.Frame) (*mcp.CallToolResult, error) {
	tool, known := t.bound[f.ToolName]
	if !known {
		return nil, fmt.Errorf("there is no tool %s", f.ToolName)
	}
	session, err := tool.server.open(ctx)
	if err != nil {
		return nil, err
	}
	return session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: f.Arguments})
}

func (t *toolbox) cancel(id any) {
	entry, _ := t.calls.LoadAndDelete(id)
	if cancel, running := entry.(context.CancelFunc); running {
		cancel()
	}
}

func (t *toolbox) cancelAll() {
	for id := range t.calls.Range {
		t.cancel(id)
	}
}

// convert gives as JSON what omp has no kind of content for.
func convert(result *mcp.CallToolResult) *rpc.ToolResult {
	asJSON := func(v any) rpc.ToolContent {
		text, _ := json.Marshal(v) // It was decoded from JSON.
		return rpc.ToolContent{Type: "text", Text: string(text)}
	}
	converted := &rpc.ToolResult{Content: []rpc.ToolContent{}}
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			converted.Content = append(converted.Content, rpc.ToolContent{Type: "text", Text: content.Text})
		case *mcp.ImageContent:
			converted.Content = append(converted.Content, rpc.ToolContent{Type: "image", MIMEType: content.MIMEType, Data: content.Data})
		default:
			converted.Content = append(converted.Content, asJSON(content))
		}
	}
	if len(result.Content) == 0 && result.StructuredContent != nil {
		converted.Content = append(converted.Content, asJSON(result.StructuredContent))
	}
	return converted
}
