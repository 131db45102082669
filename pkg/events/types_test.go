package events

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// A type that KernelTypes lacks cannot be given to a trigger.
func TestKernelTypesHasEveryStoredType(t *testing.T) {
	unstored := []string{TypeReceipt, TypeAnswer, TypeError, TypeTimeline}
	sources, _ := filepath.Glob("*.go")
	declared := 0
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`\bType\w+ += "(oats\.[\w.-]+)"`).FindAllStringSubmatch(string(text), -1) {
			if declared++; !slices.Contains(unstored, match[1]) && !slices.ContainsFunc(KernelTypes(), func(known string) bool { return Binds(match[1], known) }) {
				t.Errorf("KernelTypes lacks %s, of %s", match[1], source)
			}
		}
	}
	if declared == 0 {
		t.Error("no type was found in the source")
	}
}
