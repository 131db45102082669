package yamlfile

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// IsSlip tells a mistyped key from another word, given the known key that is
// nearest to it. Two changes make "role" of "yolo", so a short key may differ
// only by one letter or in their order.
func IsSlip(key, nearest string) bool {
	key = strings.ToLower(key)
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	return len(nearest) > len("model") || levenshtein.ComputeDistance(key, nearest) <= 1 || slices.Equal(letters(key), letters(nearest))
}
