package soul

import (
	"fmt"
	"slices"
	"strings"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
)

// typos finds the unknown keys that are a slip away from a known key which is
// absent. One that holds a work mode for `work` fails the document, since the
// default would put the agent in the user's own checkout. So does one that
// was meant to restrict the agent.
func typos(entries []yamlfile.Value, present map[string]string) (found []*events.Error) {
	known := []string{"name", "kind", "description", "type", "repo", "work", "runtime", "model", "backend", "yolo", "permission", "disallowed-tools"}
	absent := slices.DeleteFunc(slices.Clone(known), func(key string) bool { _, has := present[key]; return has })
	for _, entry := range entries {
		meant := suggest.Nearest(entry.Key, absent)
		remedy := fmt.Sprintf("did you mean %q?", meant)
		switch {
		case meant == "" || slices.Contains(known, entry.Key) || entry.Key == "mode" && slices.Contains(events.Modes(), present["mode"]):
		case meant == "work" && slices.Contains(events.WorkModes(), present[entry.Key]):
			entry.Fail(remedy, "is not a known key, and without `work` the agent would start in your own checkout")
		case meant == "permission" && slices.Contains(events.Permissions(), present[entry.Key]),
			meant == "disallowed-tools" && strings.HasPrefix(strings.ToLower(entry.Key), "dis"):
			entry.Fail(remedy, "is not a known key, and without `%s` the agent would not be restricted", meant)
		case yamlfile.IsSlip(entry.Key, meant):
			found = append(found, entry.Mistake(remedy, "is not a known key, and has no effect"))
		}
	}
	return found
}
