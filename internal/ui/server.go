// Package ui serves the web app on loopback, and relays between the page and
// the bus. It decides nothing: the page makes the public queries and commands
// that any client can.
//
//	GET  /              the page, or with ?token= the exchange for a cookie
//	GET  /assets/…      its scripts, styles and font
//	GET  /api/bus       a WebSocket of [Call] and [Frame]
//	GET  /api/ping      whether the page is still let in
//	GET  /api/terminal  a WebSocket for one view of a session
//	POST /api/upload    one file for an instance
package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"time"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// The error codes of the web server.
const (
	CodeNotBuilt events.Code = "E_UI_NOT_BUILT"
	CodePort     events.Code = "E_UI_PORT"
)

// Options say what to serve.
type Options struct {
	// App holds index.html and assets/.
	App fs.FS
	// Client reaches the host called Name, and the other hosts of its hub. Place is the workspace to offer first.
	Client  *client.Client
	Name    string
	Place   events.Place
	Remotes []*Remote
	// Viewer names the page to others who look at a session.
	Viewer string
	// Port 0 takes a free one.
	Port int
}

// Server is a listening web server.
type Server struct {
	Options
	listener net.Listener
	guard    *guard
	page     string
}

// Check fails if app is not a built web app.
func Check(app fs.FS) error {
	if _, err := fs.Stat(app, "index.html"); err != nil {
		return events.Errorf(CodeNotBuilt, "this binary was built without the web app").
			WithRemedy("install Node.js 20.19 or newer with npm, then run `make install` in the source")
	}
	return nil
}

// Listen opens the port.
func Listen(ctx context.Context, o Options) (*Server, error) {
	page, err := fs.ReadFile(o.App, "index.html")
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", o.Port))
	if err != nil {
		return nil, events.Errorf(CodePort, "cannot open port %d: %v", o.Port, err).WithRemedy("give another --port, or none for a free one")
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return &Server{Options: o, listener: listener, guard: newGuard(port), page: string(page)}, err
}

// URL lets any number of browsers in, for as long as the server runs.
func (s *Server) URL() string { return s.guard.url(s.guard.token) }

// URLOnce lets one browser in. It may stand on a command line, which other users can read.
func (s *Server) URLOnce() string { return s.guard.url(s.guard.ticket) }

// Serve returns when ctx has ended and each view has given up its control.
func (s *Server) Serve(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.servePage)
	mux.HandleFunc("GET /assets/{name}", s.serveAsset)
	mux.HandleFunc("GET /api/ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("GET /api/bus", s.serveBus)
	mux.HandleFunc("GET /api/terminal", s.serveTerminal)
	mux.HandleFunc("POST /api/upload", s.serveUpload)
	server := &http.Server{
		Handler: s.guard.protect(mux), ReadHeaderTimeout: 10 * time.Second, DisableGeneralOptionsHandler: true,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	s.guard.serving.Lock() // Close does not wait for sockets.
	return nil
}

// noncePlaceholder stands in index.html for the nonce of the terminal's style sheets.
const noncePlaceholder = "NONCE"

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	nonce := rand.Text()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", lockedDown+"; script-src 'self'; style-src 'self' 'nonce-"+nonce+"'; img-src 'self'; font-src 'self'"+
		"; connect-src 'self' ws://"+r.Host+"; require-trusted-types-for 'script'")
	_, _ = io.WriteString(w, strings.ReplaceAll(s.page, noncePlaceholder, nonce))
}

func (s *Server) serveAsset(w http.ResponseWriter, r *http.Request) {
	// An asset's name holds the digest of its content.
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	http.ServeFileFS(w, r, s.App, "assets/"+r.PathValue("name"))
}
