// Package suggest turns a mistyped name into a remedy.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that word most likely meant, or "".
func Nearest(word string, known []string) string {
	// Something of the word has to be left, or any short one would match.
	best, bestDistance := "", min(max(2, len(word)/3), len(word)-1)+1
	for _, name := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), name); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

// OneOf offers the nearest known name or, failing that, lists them.
func OneOf(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	const most = 12
	if len(known) > most {
		return fmt.Sprintf("use one of %s and %d more", strings.Join(known[:most], ", "), len(known)-most)
	}
	return "use one of " + strings.Join(known, ", ")
}
