package kit

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Client connects when it is first needed. What it asks for gets this environment, less our identity.
func (r *Run) Client() (c *client.Client, err error) {
	if r.client == nil {
		r.client, err = client.Open(client.Options{Program: r.Env.Get("OATS_CLI_BIN"), Env: r.Env.Anonymous()})
	}
	return r.client, err
}

// Do publishes a command and waits for its result.
func Do[Req, Res any](ctx context.Context, r *Run, command events.Command[Req, Res], req Req, options ...client.Option) (Res, error) {
	c, err := r.Client()
	if err != nil {
		return *new(Res), err
	}
	return client.Do(ctx, c, command, req, options...)
}

// Ask sends a query.
func Ask[Req, Res any](ctx context.Context, r *Run, query events.Query[Req, Res], req Req) (Res, error) {
	c, err := r.Client()
	if err != nil {
		return *new(Res), err
	}
	return client.Ask(ctx, c, query, req)
}

// Home is that of the instance for which this runs. It is empty for the operator.
func (r *Run) Home() string {
	home := cmp.Or(r.home, r.Env.Get("OATS_INSTANCE_HOME"), r.Env.Get("OATS_HOME"))
	if home == "" {
		return ""
	}
	home, _ = filepath.Abs(home) // Without a current directory nothing is found there.
	return files.Canonical(home)
}

// Place is where this runs.
func (r *Run) Place() events.Place {
	dir, _ := filepath.Abs(cmp.Or(r.Dir, r.Env.Get("OATS_WORKSPACE"), r.Home(), ".")) // The kernel refuses an empty one.
	return events.Place{Dir: dir}
}

// Scope is the directory of the team, or else of the workspace. Its instances share their mail and tasks.
func (r *Run) Scope(ctx context.Context) (string, error) {
	if scope := cmp.Or(r.Env.Get("OATS_TEAM_SCOPE"), r.Env.Get("OATS_WORKSPACE")); scope != "" {
		return scope, nil
	}
	list, err := Ask(ctx, r, events.ListSouls, events.RosterRequest{Place: r.Place()})
	if err != nil {
		return "", err
	}
	return layout.Workspace(list.Roots[0].Root), nil
}

// Instances lists those of the scope that are not retired.
func (r *Run) Instances(ctx context.Context) (all []events.InstanceStatus, err error) {
	roster, err := Ask(ctx, r, events.Roster, events.RosterRequest{Place: r.Place(), Team: r.Env.Get("OATS_TEAM_SCOPE") != ""})
	for _, root := range append(roster.Roots, events.RootRoster{Agents: roster.Agents}) {
		for _, agent := range root.Agents {
			for _, in := range agent.Instances {
				if !in.Retired {
					all = append(all, in)
				}
			}
		}
	}
	return all, err
}

// Emit publishes an event of the capability about a home, or with none about
// the workspace. A repeat with the same name and key publishes nothing. What
// the event tells of has happened, so a failure is only a warning.
func (r *Run) Emit(ctx context.Context, name, key, home string, data any) {
	req := events.EmitRequest{Selector: events.Selector{Dir: r.Place().Dir, From: home}, Capability: r.id, Name: name, Cause: r.Env.Get("OATS_EVENT_ID")}
	_ = json.Unmarshal([]byte(r.Env.Get("OATS_EVENT_HOPS")), &req.Hops) // Outside a binding there are none.
	raw, err := json.Marshal(data)
	if err == nil {
		err = json.Unmarshal(raw, &req.Data)
	}
	if err == nil {
		_, err = Do(ctx, r, events.Emit, req, Once(r.id, name, key))
	}
	r.Warn(err)
}

// Once gives a command an id that the same words always give it.
func Once(words ...string) client.Option {
	raw, _ := json.Marshal(words) // Strings always encode.
	return client.WithID(events.Key(string(raw))[:16])
}

// Event returns the data of the event that a bound command was run for.
func Event[T any](r *Run) (T, error) {
	raw, err := os.ReadFile(r.Env.Get("OATS_EVENT_FILE"))
	if err != nil {
		return *new(T), err
	}
	m, err := events.Decode(raw)
	if err != nil {
		return *new(T), err
	}
	return events.Data[T](m)
}

// Tell queues a text for an instance's agent, as `oats send` does from this home, once for each key.
func (r *Run) Tell(ctx context.Context, home, key, text string) error {
	req := events.SendRequest{Target: events.Target{Place: r.Place(), Home: home}, Text: text}
	_, err := Do(ctx, r, events.Send, req, Once(r.id, "tell", key), client.WithEnv([]string{"OATS_INSTANCE_HOME=" + r.Home()}))
	return err
}
