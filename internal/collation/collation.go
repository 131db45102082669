// Package collation orders names as OATS for Node does on an English host:
// by Unicode's root collation, whatever the locale.
package collation

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// SortFunc sorts items by their names.
func SortFunc[T any](items []T, name func(T) string) {
	if len(items) < 2 {
		return
	}
	collator := collate.New(language.Und)
	slices.SortStableFunc(items, func(a, b T) int {
		return cmp.Or(collator.CompareString(name(a), name(b)), strings.Compare(name(a), name(b)))
	})
}
