package main

import (
	"fmt"
	"time"
)

// bundledDefaults times one soul with the layers that `oats init` fills, and with none.
func bundledDefaults(b *bench) []row {
	b.workspace(200)
	configs := []string{"name: repo\n", "capabilities:\n  layers:\n    knowledge: {capability: oats.okf}\n    messaging: {capability: oats.mail}\n    tasks: {capability: oats.tasks}\n"}
	var spawns, retires [2]series
	for i := 0; i < 2*b.rounds && b.err == nil; i++ {
		b.err = b.Write("repo/oats-config.yaml", configs[i%2])
		name := fmt.Sprint("r", i)
		spawns[i%2] = append(spawns[i%2], b.spawn(name))
		retires[i%2] = append(retires[i%2], b.time("oats", "retire", "dev-"+name, "--json"))
		b.settle()
		time.Sleep(100 * time.Millisecond) // What is bound to the retire is not charged to the next spawn.
	}
	return []row{
		{work: "spawn, three default capabilities", against: "spawn with none", oats: spawns[1], baseline: spawns[0], target: 20 * time.Millisecond},
		{work: "retire, three default capabilities", against: "retire with none", oats: retires[1], baseline: retires[0]},
	}
}
