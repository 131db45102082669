// Package authoring is oats.authoring: skills for writing souls, skills and capabilities. It has no code.
package authoring

import (
	"embed"

	"oats.example/oats/capabilities/kit"
)

//go:embed assets
var assets embed.FS

// Capability returns oats.authoring.
func Capability() kit.Capability { return kit.Capability{ID: "oats.authoring", Files: assets} }
