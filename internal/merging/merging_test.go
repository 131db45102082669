package merging

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/internal/files"
)

func TestAPathClashesWithWhatHoldsItOrLiesInIt(t *testing.T) {
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "b c"}), 1, 3), func(parts []string) string { return strings.Join(parts, "/") })
	rapid.Check(t, func(t *rapid.T) {
		touched := rapid.SliceOfN(path, 0, 4).Draw(t, "touched")
		var status, want []string
		for _, dirty := range rapid.SliceOfN(path, 0, 4).Draw(t, "dirty") {
			dirty += rapid.SampledFrom([]string{"", "/"}).Draw(t, "end")
			status = append(status, "?? "+dirty)
			if slices.ContainsFunc(touched, func(other string) bool { return files.Within(other, dirty) || files.Within(dirty, other) }) {
				want = append(want, dirty)
			}
		}
		if got := clashes(touched, status); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
