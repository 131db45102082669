package main

import (
	"fmt"
	"path/filepath"
	"time"
)

const viewScript = "#!/bin/sh\necho '{\"schemaVersion\":1,\"ok\":true,\"result\":{\"documents\":[{\"label\":\"Notes\",\"text\":\"None.\"}]}}'\n"

// inspectAndView times both on a home, with an installed provider that is small and then has 2,000 more files.
func inspectAndView(b *bench) []row {
	b.workspace(20)
	write := func(path, content string) {
		if b.err == nil {
			b.err = b.Write("package/"+path, content)
		}
	}
	write("oats-package.json", `{"package": "acme.notes", "version": "1.0.0", "description": "d", "compatibility": {"oats": ">=0.22.0"}, "capabilities": ["c"]}`)
	write("c/oats.json", `{"capability": "acme.notes", "version": "1.0.0", "description": "d", "layer": "knowledge",
		"commands": {"show": "show.sh"}, "operations": {"inspect": {"kind": "view", "command": "show"}}}`)
	write("c/show.sh", viewScript)
	b.time("oats", "init", "--raw")
	b.time("oats", "install", "../package")
	b.time("oats", "use", "acme.notes")
	b.spawn("one")
	home := filepath.Join(b.repo, "agents/dev/instances/dev-one")
	var rows []row
	for _, count := range []int{0, 2000} {
		for i := range count {
			write(fmt.Sprintf("c/node_modules/m%d/f%d.js", i/10, i), fmt.Sprintf("%10000d\n", i))
		}
		b.time("oats", "update", "acme.notes")
		b.time("oats", "trust", "acme.notes")
		inspect := row{work: fmt.Sprintf("inspect, a provider of %d files", count+3), target: 15 * time.Millisecond}
		view := row{work: fmt.Sprintf("a view, a provider of %d files", count+3), against: "the provider alone", target: inspect.target}
		for range b.rounds {
			inspect.oats = append(inspect.oats, b.time("oats", "inspect", "--home", home, "--json"))
			view.oats = append(view.oats, b.time("oats", "operation", "run", "knowledge:inspect", "--home", home, "--json"))
			view.baseline = append(view.baseline, b.time(filepath.Join(b.Dir, "package/c/show.sh")))
		}
		rows = append(rows, inspect, view)
	}
	return rows
}
