package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/record"
	"oats.example/oats/internal/slug"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// recordFlags adds the flags that choose a turn record, and returns what opens it.
func (a *app) recordFlags(cmd *cobra.Command) func() (record.Store, error) {
	root := cmd.Flags().String("root", "", "keep the record in this `directory`")
	owner := cmd.Flags().String("owner", "", "the `name` that new streams begin with; by default the host's")
	return func() (record.Store, error) {
		state, err := statedir.Find(a.Env.Get(statedir.Variable))
		host, _ := os.Hostname() // Any name will do.
		host, _, _ = strings.Cut(host, ".")
		return record.Store{
			Root:  cmp.Or(*root, a.Env.Get("TURN_RECORD_ROOT"), filepath.Join(string(state), "record")),
			Owner: slug.Of(cmp.Or(*owner, a.Env.Get("TURN_RECORD_OWNER"), host)),
		}, err
	}
}

func (a *app) captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "capture --home HOME", Short: "Copy an instance's conversations into the turn record",
		Long:    "Copy what is new in an instance's conversations into your private turn record, and\nlist its threads as JSON. In a session, the home is the agent's own.",
		Example: "  oats capture --home agents/dev/instances/dev-login", Args: arguments(0, 0, ""),
	}
	open, home := a.recordFlags(cmd), cmd.Flags().String("home", "", "the instance's home `directory`")
	quiet := cmd.Flags().Bool("quiet", false, "print only the JSON")
	cmd.RunE = func(*cobra.Command, []string) error {
		dir := cmp.Or(*home, a.Env.Get("OATS_INSTANCE_HOME"))
		if dir == "" {
			return events.Errorf(events.CodeBadArgs, "no instance is named").WithRemedy("add --home HOME")
		}
		dir, err := filepath.Abs(dir)
		store, unopened := open()
		if err = cmp.Or(err, unopened); err != nil {
			return err
		}
		source, err := a.recordSource(cmd.Context(), files.Canonical(dir))
		if err != nil {
			return err
		}
		captured, err := store.Capture(source)
		if err != nil {
			return err
		} else if !*quiet {
			a.err.line("%d new turns in %d threads.", captured.Appended, len(captured.Sessions))
		}
		return a.bare(captured)
	}
	return cmd
}

// recordSource fails if the daemon cannot be asked, since a secret that is captured stays.
func (a *app) recordSource(ctx context.Context, home string) (from record.Source, err error) {
	// A home that is gone has no session, and its record can still be listed.
	session, _ := ask(ctx, a, events.InspectSession, events.SessionTarget{Target: events.Target{Home: home}})
	from = record.Source{Home: home, Env: a.Env, Transcript: session.Transcript}
	state, err := statedir.Find(a.Env.Get(statedir.Variable))
	if err != nil {
		return from, err
	}
	from.Unattended, _ = environ.Env(nil).WithFile(state.Env()) // No session gets a file that is refused.
	if from.SessionEnv, err = ask(ctx, a, events.SessionEnv, events.Ref{Home: home}); err != nil || from.SessionEnv == nil {
		return from, err
	}
	harnesses, err := ask(ctx, a, events.FindHarnesses, events.HarnessSearch{Runtimes: []events.Runtime{{Name: from.SessionEnv.Get("OATS_RUNTIME")}}})
	if err == nil {
		from.Providers = harnesses[0].Providers
	}
	return from, err
}

func (a *app) recallCommand() *cobra.Command {
	var q record.Query
	cmd := &cobra.Command{
		Use: "recall [WORD...]", Short: "Search or read the turn record",
		Long:    "Print the captured turns that have all the words, or those of one thread.",
		Example: "  oats recall flaky login\n  oats recall --thread pi:session:ID --limit 20", ValidArgsFunction: cobra.NoFileCompletions,
	}
	open, f := a.recordFlags(cmd), cmd.Flags()
	f.StringVar(&q.Thread, "thread", "", "read only this `thread`")
	f.StringVar(&q.After, "after", "", "begin after the turn with this `id`")
	f.StringVar(&q.Until, "until", "", "end with the turn with this `id`")
	f.StringVar(&q.Show, "show", "", "print the turn with this `id`")
	f.IntVar(&q.Limit, "limit", 0, "print at most this `number` of turns")
	f.BoolVar(&q.IDsOnly, "ids-only", false, "leave out the text")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if q.Words = strings.Fields(strings.Join(args, " ")); len(q.Words) == 0 && q.Thread+q.Show == "" || q.Limit < 0 {
			return events.Errorf(events.CodeBadArgs, "there is nothing to recall").WithRemedy("give words, --thread or --show, and no negative --limit")
		}
		store, err := open()
		if err != nil {
			return err
		}
		page, err := store.Recall(q)
		if err != nil && a.json {
			a.err.line("%s", err.Error()) // Callers look there for an unknown turn.
		}
		if err != nil {
			return err
		} else if a.json {
			return a.bare(page)
		}
		for _, t := range page.Turns {
			if q.IDsOnly {
				a.out.line("%s", t.ID)
			} else if t.Text != "" || q.Show != "" {
				a.out.line("%s %s\n%s\n", strong(t.Role), faint(t.Time+" "+t.Thread+" "+t.ID), cmp.Or(t.Text, string(t.Line)))
			}
		}
		a.err.line("%d turns; %d more follow.", len(page.Turns), page.Remaining)
		return nil
	}
	return cmd
}
