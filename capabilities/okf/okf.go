// Package okf is oats.okf, the knowledge layer. A soul keeps a bundle of
// concepts; an instance keeps its state, a log and notes; a harvest turns
// notes into concepts. A model judges the notes, and this code does the rest.
//
// It publishes oats.okf.harvest.started, .delivered and .failed, and oats.okf.landed.
package okf

import (
	"embed"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/pkg/events"
)

//go:embed assets
var assets embed.FS

const (
	id             = "oats.okf"
	harvesterAgent = "memory-harvest"

	codeHarvest events.Code = "E_HARVEST_FAILED"
	codeInvalid events.Code = "E_KNOWLEDGE_INVALID"
	codeInspect events.Code = "E_INSPECT_FAILED"
)

// Capability returns oats.okf.
func Capability() kit.Capability {
	return kit.Capability{ID: id, Files: assets, Commands: map[string]kit.Command{
		"at-scaffold": atScaffold, "at-spawn": atSpawn, "at-commit": atCommit, "at-compaction": atCompaction, "at-resume": atResume, "at-retire": atRetire,
		"on-harvester": onHarvester, "on-failure": onFailure,
		"validate": validate, "inspect": inspect, "harvest": harvestCommand, "deliver": deliverCommand,
		"status": status, "retry": retry, "diff": diff, "land": landCommand,
	}}
}

type settings struct {
	AutoHarvest  bool   `json:"auto-harvest"`
	Runtime      string `json:"harvest-runtime"`
	Model        string `json:"harvest-model"`
	Delivery     string `json:"harvest-delivery"`
	SectionsFile string `json:"sections-file"`
	WindowTurns  int    `json:"record-window-turns"`
	WindowBytes  int    `json:"record-window-bytes"`
}

func settingsOf(r *kit.Run) (s settings, err error) {
	err = r.Settings(&s)
	return s, err
}
