package client

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func TestAnswersReadAsEncodingJSONReadsThem(t *testing.T) {
	t.Run("status", readsAlike[[]events.InstanceStatus])
	t.Run("sessions", readsAlike[[]events.Session])
	t.Run("plan", readsAlike[events.Plan])
	t.Run("spawn", readsAlike[events.SpawnResult])
	t.Run("doctor", readsAlike[events.DoctorResult])
	t.Run("diff", readsAlike[events.DiffResult])
}

func readsAlike[Res any](t *testing.T) {
	sample := rapid.MakeCustom[Res](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
		reflect.TypeFor[time.Time]():       rapid.Map(rapid.Int64Range(0, 4e18), func(n int64) any { return time.Unix(0, n).UTC() }),
		reflect.TypeFor[json.RawMessage](): rapid.Map(rapid.SampledFrom([]string{`null`, `1.50`, `"é\n"`, `{"a":[{}]}`}), func(text string) any { return json.RawMessage(text) }),
	}})
	rapid.Check(t, func(t *rapid.T) {
		raw, err := json.Marshal(sample.Draw(t, "answer"))
		var want Res
		if err != nil || json.Unmarshal(raw, &want) != nil {
			t.Fatalf("encoding/json does not read %s: %v", raw, err)
		}
		if got, err := decodeResult[Res](raw, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\nreads as %+v (%v),\nnot %+v", raw, got, err, want)
		}
	})
}
