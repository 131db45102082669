package ui

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/fstest"
)

// visitor has exchanged the token, as a browser does.
type visitor struct {
	*testing.T
	server              *Server
	origin, cookie, key string
}

func visit(t *testing.T) *visitor {
	ctx, stop := context.WithCancel(t.Context())
	app := fstest.MapFS{"index.html": {Data: []byte(`<meta nonce="NONCE">`)}, "assets/app.js": {Data: []byte("app")}, "other.txt": {}}
	server, err := Listen(ctx, Options{App: app})
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- server.Serve(ctx) }()
	t.Cleanup(func() {
		if stop(); <-done != nil {
			t.Error("the server failed")
		}
	})
	address, _ := url.Parse(server.URL())
	v := &visitor{T: t, server: server, origin: "http://" + address.Host}
	answer := v.request("GET "+address.RequestURI(), nil)
	cookie := answer.Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || strings.Contains(answer.Header.Get("Location")+cookie.Value, address.Query().Get("token")) {
		t.Fatalf("the exchange gave %v", answer.Header)
	}
	v.cookie, v.key = cookie.Name+"="+cookie.Value, strings.TrimPrefix(answer.Header.Get("Location"), "/#key=")
	return v
}

// request takes a route such as "GET /". A header that is empty is left out.
func (v *visitor) request(route string, headers map[string]string) *http.Response {
	method, path, _ := strings.Cut(route, " ")
	req, _ := http.NewRequest(method, v.origin+path, nil)
	if method == "UPGRADE" {
		req.Method = http.MethodGet
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="}}
	}
	for name, value := range headers {
		if name == "Host" {
			req.Host = value
		} else if value != "" {
			req.Header.Set(name, value)
		}
	}
	answer, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		v.Fatal(err)
	}
	_ = answer.Body.Close()
	return answer
}

func (v *visitor) expect(status int, route string, headers map[string]string) {
	v.Helper()
	if got := v.request(route, headers).StatusCode; got != status {
		v.Errorf("%s with %v: status %d, want %d", route, headers, got, status)
	}
}

func TestEveryRouteChecksTokenHostAndOrigin(t *testing.T) {
	v := visit(t)
	key := "?host=none&key=" + v.key
	// The bus needs a daemon, so only its refusals are tried here.
	for route, served := range map[string]int{
		"GET /": 200, "GET /assets/app.js": 200, "GET /other.txt": 404, "GET /api/ping" + key: 204, "POST /api/upload" + key: 200,
		"UPGRADE /api/terminal" + key: 101, "UPGRADE /api/bus" + key: 0, "POST /": 405,
	} {
		if served != 0 {
			v.expect(served, route, map[string]string{"Cookie": v.cookie, "Origin": v.origin})
		}
		for _, cookie := range []string{"", v.cookie + "x"} {
			v.expect(401, route, map[string]string{"Cookie": cookie, "Origin": v.origin})
		}
		for _, origin := range []string{"http://site.example", "null", "http://127.0.0.1:1", "http://127.0.0.1", strings.Replace(v.origin, "http", "https", 1)} {
			v.expect(403, route, map[string]string{"Cookie": v.cookie, "Origin": origin})
		}
		for _, host := range []string{"site.example", "site.example:" + v.server.guard.port, "127.0.0.1:1", "127.0.0.1"} {
			v.expect(403, route, map[string]string{"Cookie": v.cookie, "Host": host, "Origin": "http://" + host})
		}
		if !strings.HasPrefix(route, "GET") {
			v.expect(403, route, map[string]string{"Cookie": v.cookie})
		}
		// Whatever else listens on this machine gets the cookie too.
		if keyless, hadKey := strings.CutSuffix(route, v.key); hadKey {
			v.expect(401, keyless, map[string]string{"Cookie": v.cookie, "Origin": v.origin})
		}
	}
	v.expect(403, "GET "+strings.TrimPrefix(v.server.URL(), v.origin), map[string]string{"Host": "site.example"})
}

func TestTheAddressOnACommandLineWorksOnce(t *testing.T) {
	v := visit(t)
	once := "GET " + strings.TrimPrefix(v.server.URLOnce(), v.origin)
	v.expect(303, once, nil)
	v.expect(401, once, nil)
	v.expect(303, "GET "+strings.TrimPrefix(v.server.URL(), v.origin), nil)
}

func TestThePolicyAllowsNothingInlineOrForeign(t *testing.T) {
	v := visit(t)
	policy := func() string {
		return v.request("GET /", map[string]string{"Cookie": v.cookie}).Header.Get("Content-Security-Policy")
	}
	if first := policy(); !strings.HasPrefix(first, "default-src 'none'") || strings.Contains(first, "unsafe") || strings.Contains(first, "*") || first == policy() {
		t.Errorf("the policy is %q", first)
	}
}

func TestABinaryWithoutTheAppSaysHowToGetIt(t *testing.T) {
	if err := Check(fstest.MapFS{}); err == nil || !strings.Contains(err.Error(), "without the web app") {
		t.Errorf("got %v", err)
	}
}
