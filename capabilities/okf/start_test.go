package okf

import (
	"errors"
	"path/filepath"
	"testing"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/environ"
	"oats.example/oats/pkg/events"
)

// The daemon may have stored the spawn. Under another id, the next worker would spawn a second harvester.
func TestALostDaemonDoesNotChangeTheIDOfASpawn(t *testing.T) {
	top := t.TempDir()
	t.Setenv("OATS_HOME_DIR", top)
	w, err := newWorker(&kit.Run{Env: environ.Env{"OATS_HOME_DIR=" + top, "OATS_CLI_BIN=" + filepath.Join(top, "missing")}}, soul{top})
	if err != nil {
		t.Fatal(err)
	}
	h := &harvest{ID: "harvest", progress: progress{Spawn: &events.SpawnRequest{Parent: "source"}}}
	first := h.spawnID()
	if err := w.spawn(t.Context(), h); !errors.Is(err, events.CodeDaemon) || h.spawnID() != first {
		t.Errorf("after %v the spawn has the id %s, not %s", err, h.spawnID(), first)
	}
}
