package trust

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
)

func item(id, scope, grants string, content ...string) events.TrustItem {
	digest := fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(strings.Join(content, "\x00"))))
	return events.TrustItem{ID: id, Scope: scope, Grants: grants, Digest: digest}
}

// Capability is the item for a capability's code. Its scope is the level that holds it.
func Capability(c capability.Found) (events.TrustItem, error) {
	var does []string
	for _, event := range capability.Names(c.Hooks) {
		does = append(does, fmt.Sprintf("runs %s at %s", c.Hooks[event].Command, event))
	}
	for _, key := range capability.Names(c.On) {
		does = append(does, fmt.Sprintf("runs %s on %s", c.On[key].Command, key))
	}
	for verb, names := range map[string][]string{"adds the commands": capability.Names(c.Commands), "may set": c.Environment, "passes on": c.InheritEnv} {
		if len(names) > 0 {
			does = append(does, verb+" "+strings.Join(names, ", "))
		}
	}
	slices.Sort(does)
	digest, err := c.Digest()
	return events.TrustItem{ID: c.ID, Scope: c.Level, Grants: strings.Join(does, "; "), Digest: digest, On: slices.Sorted(maps.Keys(c.On))}, err
}

// Same returns the test for being the item a.
func Same(a events.TrustItem) func(events.TrustItem) bool {
	return func(b events.TrustItem) bool { return a.ID == b.ID && a.Scope == b.Scope && a.Digest == b.Digest }
}

// Program is the item for an argument list. The content of each file in scope
// that it names is part of it.
func Program(id, scope string, argv []string) (events.TrustItem, error) {
	content := slices.Clone(argv)
	for _, word := range argv {
		if files.Within(scope, word) && files.IsFile(word) {
			sum := sha256.New()
			if err := capability.Feed(sum, word); err != nil {
				return events.TrustItem{}, err
			}
			content = append(content, string(sum.Sum(nil)))
		}
	}
	return item(id, scope, "runs "+shell.Join(argv...), content...), nil
}

// Yolo is the item for a level's `yolo: true` or, with a name, a soul's.
func Yolo(scope, soul string) events.TrustItem {
	return item(strings.TrimSuffix("yolo:"+soul, ":"), scope, "lets agents act without asking for permission", "true")
}

// Inherit is the item for one name under inherit-env.
func Inherit(scope, name string) events.TrustItem {
	return item("inherit-env:"+name, scope, "passes your $"+name+" to agents", name)
}

// Reach is the item for a file that is read into agents' instructions. It is
// needed only if the file lies outside scope.
func Reach(id, scope, path string) (reach events.TrustItem, needed bool) {
	path = files.Canonical(path)
	return item(id, scope, "reads "+path+", which is outside "+scope, path), !files.Within(scope, path)
}

// Setting is the item for a capability's setting. It is needed only if some
// text in the value is a path that leads outside scope, or the manifest asks for it.
func Setting(capabilityID, key, scope string, value json.RawMessage, manifest *capability.Manifest) (setting events.TrustItem, needed bool) {
	var word string
	if manifest != nil && json.Unmarshal(value, &word) == nil && slices.Contains(manifest.Settings[key].Approve, word) {
		return item("setting:"+capabilityID+":"+key, scope, fmt.Sprintf("sets %s of %s to %s", key, capabilityID, word), word), true
	}
	var outside []string
	for tokens := json.NewDecoder(strings.NewReader(string(value))); ; {
		token, err := tokens.Token()
		if err != nil {
			break
		}
		text, _ := token.(string)
		if strings.HasPrefix(text, "~/") {
			outside = append(outside, text)
		} else if path := files.Canonical(files.From(scope, text)); !files.Within(scope, path) {
			outside = append(outside, path)
		}
	}
	grants := fmt.Sprintf("points %s at %s, outside %s", capabilityID, strings.Join(outside, ", "), scope)
	return item("setting:"+capabilityID+":"+key, scope, grants, outside...), len(outside) > 0
}
