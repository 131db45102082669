package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// twoLevels writes the capabilities blocks of an outer and an inner level.
func twoLevels(t rapid.TB, dir, outer, inner string) Chain {
	t.Helper()
	for _, level := range []string{outer, inner} {
		dir = filepath.Join(dir, "level")
		if err := os.MkdirAll(dir, 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "oats-config.yaml"), []byte("capabilities: {"+level+"}\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	chain, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return chain
}

func show(active []Activation) string {
	var parts []string
	for _, a := range active {
		settings, _ := json.Marshal(a.Settings)
		parts = append(parts, a.ID+strings.TrimPrefix(strings.ReplaceAll(string(settings), `"`, ""), "{}"))
	}
	return strings.Join(parts, " ")
}

// The soul dev has the type rev, and ops has none.
func TestPrecedence(t *testing.T) {
	for _, c := range []struct{ name, outer, inner, dev, ops string }{
		{"a soul's binding beats a nearer global one", "additive: {x.a: {souls: {dev: true}}}", "additive: {x.a: {global: false}}", "x.a", ""},
		{
			"settings merge by rank, then by nearness",
			"additive: {x.a: {global: true, settings: {a: 1, b: 1, c: 1}, agent-types: {rev: {settings: {c: 3}}}}}",
			"additive: {x.a: {global: true, settings: {b: 2, c: 2}}}",
			"x.a{a:1,b:2,c:3}", "x.a{a:1,b:2,c:2}",
		},
		{"an entry's settings need no global binding", "", "additive: {x.a: {settings: {a: 1}, souls: {dev: true}}}", "x.a{a:1}", ""},
		{"none drops an outer provider", "layers: {knowledge: {capability: x.k}}", "layers: {knowledge: none}", "", ""},
		{"a nearer provider beats none", "layers: {knowledge: none}", "layers: {knowledge: {capability: x.k, agent-types: [rev]}}", "x.k", ""},
		// The resolver refuses this pair: see the journey one_provider_for_each_layer.
		{"a nearer provider does not replace an outer one", "layers: {knowledge: {capability: x.k}}", "layers: {knowledge: {capability: x.k2}}", "x.k x.k2", "x.k x.k2"},
		{"an additive entry without a target binds nothing", "", "additive: {x.a: {settings: {a: 1}}}", "", ""},
		{
			"a disabled binding still gives settings", "additive: {x.a: {global: {enabled: false, settings: {a: 1}}}}",
			"additive: {x.a: {souls: {dev: }}}", "x.a{a:1}", "",
		},
		{
			"outer levels come first, then ids in collation order", "additive: {x.z: {global: true}}",
			"additive: {x.a-b: {global: true}, x.B: {global: true}, x.a_b: {global: true}}", "x.z x.a_b x.a-b x.B", "x.z x.a_b x.a-b x.B",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			chain := twoLevels(t, t.TempDir(), c.outer, c.inner)
			if dev, ops := show(chain.Activate("dev", "rev")), show(chain.Activate("ops", "")); dev != c.dev || ops != c.ops {
				t.Errorf("dev gets %q, want %q; ops gets %q, want %q", dev, c.dev, ops, c.ops)
			}
		})
	}
}

func TestTheHighestRankAndThenTheNearestLevelDecides(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var levels [2][]string
		want := false
		for _, target := range []string{"global: %t", "agent-types: {rev: %t}", "souls: {dev: %t}"} {
			for i := range levels {
				if rapid.Bool().Draw(t, "bound") {
					want = rapid.Bool().Draw(t, "enabled")
					levels[i] = append(levels[i], fmt.Sprintf(target, want))
				}
			}
		}
		entry := func(keys []string) string {
			return "additive: {x.a: {" + strings.Join(rapid.Permutation(keys).Draw(t, "order"), ", ") + "}}"
		}
		if got := len(twoLevels(t, dir, entry(levels[0]), entry(levels[1])).Activate("dev", "rev")) == 1; got != want {
			t.Fatalf("%v gives %t", levels, got)
		}
	})
}
