package outbound

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// hasty is a clock that never makes anyone wait.
type hasty struct{}

func (hasty) Now() time.Time                   { return time.Unix(0, 0) }
func (hasty) Until(context.Context, time.Time) {}

func TestRetriesAreBoundedAndOnlyForWhatMayPass(t *testing.T) {
	for status, want := range map[int]int32{200: 1, 307: 1, 404: 1, 429: Attempts, 503: Attempts} {
		var posts atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			posts.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}))
		err := Webhook{URL: server.URL}.Post(t.Context(), hasty{})
		if server.Close(); posts.Load() != want || (err == nil) != (status == 200) {
			t.Errorf("%d: %d posts, and %v", status, posts.Load(), err)
		}
	}
}

func TestAFailureDoesNotQuoteTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	if err := (Webhook{URL: server.URL + "/dummy-token"}).Post(t.Context(), hasty{}); err == nil || strings.Contains(err.Error(), "dummy-token") {
		t.Fatal(err)
	}
}
