// Package capabilities holds what the binary knows of particular capabilities.
// The kernel names none of them.
package capabilities

import _ "embed" // For the catalog.

//go:embed catalog.json
var catalog string

// Catalog returns the built-in package catalog, as JSON.
func Catalog() []byte { return []byte(catalog) }
