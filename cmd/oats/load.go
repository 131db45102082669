package main

import (
	"cmp"
	"context"
	"maps"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// latencyWindow is how many of the newest receipts the latencies come from.
const latencyWindow = 500

func (d *daemon) describe(ctx context.Context, _ *service.Call, _ events.None) (events.DaemonStatus, error) {
	load, err := d.load(ctx)
	return events.DaemonStatus{Running: true, PID: new(os.Getpid()), Version: &version.Version, Host: d.bus.Host(), Load: &load}, err
}

// load reads the queues and the latencies off the streams, so that they cover services in other processes too.
func (d *daemon) load(ctx context.Context) (events.Load, error) {
	c := d.services[0].Client
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	descriptors, _ := os.ReadDir("/dev/fd") // If they cannot be listed, none are reported.
	load := events.Load{Queues: map[string]uint64{}, HeapBytes: heap[0].Value.Uint64(), Goroutines: runtime.NumGoroutine(), Descriptors: len(descriptors)}
	for _, name := range events.Services() {
		load.Queues[name] = 0
	}
	for _, name := range []string{events.CommandStream, events.EventStream, events.ReceiptStream} {
		stream, err := c.JetStream().Stream(ctx, name)
		if err != nil {
			return load, err
		}
		state := stream.CachedInfo().State
		load.Streams = append(load.Streams, events.StreamSize{Name: name, Messages: state.Msgs, Bytes: state.Bytes})
		if load.StoreBytes += state.Bytes; name != events.CommandStream {
			continue
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(c.Host().Command("*", "*")))
		if err != nil {
			return load, err
		}
		for subject, count := range info.State.Subjects {
			tokens := strings.Split(subject, ".")
			load.Queues[tokens[len(tokens)-2]] += count
		}
	}
	receipts, err := c.Receipts(ctx, client.ReceiptFilter{Limit: latencyWindow})
	load.Commands = latencies(receipts)
	return load, err
}

// latencies sums up receipts by command, the most frequent first.
func latencies(receipts []events.Receipt) []events.Latency {
	took, failed := map[string][]time.Duration{}, map[string]int{}
	for _, r := range receipts {
		if took[r.Command] = append(took[r.Command], r.FinishedAt.Sub(r.StartedAt)); r.Status != events.Succeeded {
			failed[r.Command]++
		}
	}
	all := []events.Latency{}
	for _, command := range slices.Sorted(maps.Keys(took)) {
		times := slices.Sorted(slices.Values(took[command]))
		at := func(percent int) float64 { return float64(times[(len(times)*percent+99)/100-1].Microseconds()) / 1000 }
		all = append(all, events.Latency{Command: command, Count: len(times), Failed: failed[command], Median: at(50), P95: at(95), Max: at(100)})
	}
	slices.SortStableFunc(all, func(a, b events.Latency) int { return cmp.Compare(b.Count, a.Count) })
	return all
}
