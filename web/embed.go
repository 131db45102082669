// Package web holds the built web app, if `make web` ran before this binary was compiled.
package web

import (
	"embed"
	"io/fs"
)

//go:embed all:built
var built embed.FS

// App returns the app's files. Without index.html, it was not built.
func App() fs.FS {
	app, _ := fs.Sub(built, "built/app") // The name is valid.
	return app
}
