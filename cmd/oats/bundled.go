package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"oats.example/oats/capabilities/authoring"
	"oats.example/oats/capabilities/aweb"
	"oats.example/oats/capabilities/kit"
	"oats.example/oats/capabilities/mail"
	"oats.example/oats/capabilities/okf"
	"oats.example/oats/capabilities/review"
	"oats.example/oats/capabilities/tasks"
	"oats.example/oats/internal/service"
	"oats.example/oats/services/resolver"
	"oats.example/oats/services/resolver/capability"
)

// bundledCommand, with an id, runs the code of a bundled capability.
const bundledCommand = "__capability"

// bundled is a capability in the binary, and the layer that `oats init` fills with it, if any.
type bundled struct {
	kit.Capability
	fills string
}

func allBundled() []bundled {
	return []bundled{
		{okf.Capability(), "knowledge"},
		{mail.Capability(), "messaging"},
		{tasks.Capability(), "tasks"},
		{Capability: aweb.Capability()},
		{Capability: review.Capability()},
		{Capability: authoring.Capability()},
	}
}

func registerResolver(ctx context.Context, s *service.Service) error {
	var bundles []capability.Bundle
	for _, b := range allBundled() {
		assets, _ := fs.Sub(b.Files, "assets") // The name is valid.
		bundles = append(bundles, capability.Bundle{ID: b.ID, Files: assets, Args: []string{bundledCommand, b.ID}, Default: b.fills})
	}
	return resolver.Register(ctx, s, bundles...)
}

func runBundled(id string, args []string) int {
	for _, b := range allBundled() {
		if b.ID == id {
			return b.Main(context.Background(), &kit.Run{Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}, args)
		}
	}
	fmt.Fprintf(os.Stderr, "oats: this release has no capability %q\n", id)
	return 1
}
