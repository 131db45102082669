package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// lockedDown is the content security policy of every answer. Only the page adds to it.
const lockedDown = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard stands before every route. The token, or once the ticket, is exchanged
// for two secrets. A browser sends the cookie to every port of this machine,
// so that alone opens only the app's files. /api/ also needs the key, which
// the page keeps where only its own origin can read it.
type guard struct {
	port                       string
	token, ticket, cookie, key string
	ticketUsed                 atomic.Bool
	// serving is read-locked by each request that was let in.
	serving sync.RWMutex
}

func newGuard(port string) *guard {
	return &guard{port: port, token: rand.Text(), ticket: rand.Text(), cookie: rand.Text(), key: rand.Text()}
}

func (g *guard) url(token string) string { return "http://127.0.0.1:" + g.port + "/?token=" + token }

func (g *guard) cookieName() string { return "oats-" + g.port }

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": lockedDown, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		switch {
		case !g.ownHost(r):
			http.Error(w, "This server answers only to 127.0.0.1:"+g.port+" and localhost:"+g.port+".", http.StatusForbidden)
		case !ownOrigin(r):
			http.Error(w, "This server answers only to its own page.", http.StatusForbidden)
		case r.Method == http.MethodGet && r.URL.Path == "/" && g.redeem(r.URL.Query().Get("token")):
			http.SetCookie(w, &http.Cookie{Name: g.cookieName(), Value: g.cookie, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
			http.Redirect(w, r, "/#key="+g.key, http.StatusSeeOther)
		case !g.admitted(r):
			http.Error(w, "Open the address that `oats ui` printed. Each run has a new one.", http.StatusUnauthorized)
		default:
			g.serving.RLock()
			defer g.serving.RUnlock()
			next.ServeHTTP(w, r)
		}
	})
}

// ownHost keeps out a site that has pointed its name at loopback.
func (g *guard) ownHost(r *http.Request) bool {
	name, hasPort := strings.CutSuffix(r.Host, ":"+g.port)
	return (name == "127.0.0.1" || name == "localhost") && (hasPort || g.port == "80")
}

// ownOrigin goes without an Origin only where a browser sends none: on a plain read.
func ownOrigin(r *http.Request) bool {
	if origins := r.Header.Values("Origin"); len(origins) > 0 {
		return len(origins) == 1 && origins[0] == "http://"+r.Host
	}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Header.Get("Upgrade") == ""
}

func (g *guard) redeem(token string) bool {
	return same(token, g.token) || same(token, g.ticket) && !g.ticketUsed.Swap(true)
}

func (g *guard) admitted(r *http.Request) bool {
	if strings.HasPrefix(r.URL.Path, "/api/") && !same(r.URL.Query().Get("key"), g.key) {
		return false
	}
	for _, cookie := range r.CookiesNamed(g.cookieName()) {
		if same(cookie.Value, g.cookie) {
			return true
		}
	}
	return false
}
