package cli

import (
	"context"
	"fmt"
	"time"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// loadPatience is short, since a daemon that is stuck must still be named.
const loadPatience = 3 * time.Second

// daemonStatus has the load only of a daemon that answers.
func (a *app) daemonStatus(ctx context.Context) (events.DaemonStatus, error) {
	if a.remote() {
		return ask(ctx, a, events.DescribeDaemon, events.None{})
	}
	status, err := client.DaemonStatus("")
	if err != nil || !status.Running {
		return status, err
	}
	answer := make(chan *events.Load, 1)
	go func() {
		defer close(answer)
		if c, err := client.Open(client.Options{NoStart: true}); err == nil {
			defer c.Close()
			if described, err := client.Ask(ctx, c, events.DescribeDaemon, events.None{}); err == nil {
				answer <- described.Load
			}
		}
	}()
	select {
	case status.Load = <-answer:
	case <-time.After(loadPatience):
	}
	return status, nil
}

func (a *app) showDaemon(status events.DaemonStatus) error {
	if a.json {
		return a.envelope(status)
	} else if !status.Running {
		a.out.line("The daemon is not running. The next command that needs it starts it.")
		return nil
	}
	a.out.line("The daemon runs as process %d: version %s, host %s.", *status.PID, *status.Version, string(status.Host))
	load := status.Load
	if load == nil {
		a.out.line("It has not said how busy it is. `oats logs` may tell why.")
		return nil
	}
	messages := join(load.Streams, func(s events.StreamSize) string { return fmt.Sprint(s.Messages, " in ", s.Name) })
	process := fmt.Sprintf("%d goroutines, %d descriptors", load.Goroutines, load.Descriptors)
	if load.HeapBytes > 0 { // The first garbage collection measures it.
		process = fmt.Sprintf("%.1f MB of heap, %s", float64(load.HeapBytes)/1e6, process)
	}
	a.out.facts(
		"Unfinished", join(events.Services(), func(name string) string { return fmt.Sprint(name, " ", load.Queues[name]) }),
		"Store", fmt.Sprintf("%.1f MB: %s", float64(load.StoreBytes)/1e6, messages),
		"Process", process,
	)
	rows := [][]styled{heading("RECENT COMMANDS", "COUNT", "FAILED", "MEDIAN", "95%", "SLOWEST")}
	millis := func(ms float64) styled { return plain(fmt.Sprintf("%.1f ms", ms)) }
	for _, c := range load.Commands {
		rows = append(rows, []styled{plain(c.Command), plain(fmt.Sprint(c.Count)), plain(fmt.Sprint(c.Failed)), millis(c.Median), millis(c.P95), millis(c.Max)})
	}
	if len(load.Commands) > 0 {
		a.out.line("")
		a.out.table("", rows)
	}
	return nil
}
