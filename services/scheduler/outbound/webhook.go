// Package outbound tells the world of an event: by a webhook, or by a desktop notice.
package outbound

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"oats.example/oats/pkg/events"
)

// Clock dates and spaces the attempts.
type Clock interface {
	Now() time.Time
	Until(context.Context, time.Time)
}

// Webhook is one CloudEvent on its way, signed as Standard Webhooks describes.
type Webhook struct {
	URL string
	// ID is the same in each attempt, so that the receiver can tell a repeat.
	ID   string
	Body []byte
	Key  []byte
}

// Attempts is how often a webhook is tried.
const Attempts = 5

// Secret writes a key as the libraries of receivers take it.
func Secret(key []byte) string { return "whsec_" + base64.StdEncoding.EncodeToString(key) }

// Sign returns the HMAC-SHA256 of message.
func Sign(key []byte, message string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

// CheckURL refuses what cannot be posted to. Its errors do not quote the URL, which may be a secret.
func CheckURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("it must begin with http:// or https:// and a host")
	}
	return nil
}

// Post tries until the receiver takes the event or refuses it for good, or the attempts are used up.
func (w Webhook) Post(ctx context.Context, clock Clock) error {
	pause := 250 * time.Millisecond
	for attempt := 1; ; attempt++ {
		again, err := w.try(ctx, clock.Now())
		if err == nil {
			return nil
		} else if !again || attempt == Attempts {
			return fmt.Errorf("the webhook failed at attempt %d: %w", attempt, err)
		}
		clock.Until(ctx, clock.Now().Add(pause))
		pause *= 4
	}
}

func (w Webhook) try(ctx context.Context, now time.Time) (again bool, err error) {
	if err := CheckURL(w.URL); err != nil {
		return false, fmt.Errorf("its URL is wrong: %w", err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(w.Body))
	if err != nil {
		return false, err
	}
	stamp := strconv.FormatInt(now.Unix(), 10)
	req.Close = true
	req.Header.Set("Content-Type", events.ContentType)
	req.Header.Set("Webhook-Id", w.ID)
	req.Header.Set("Webhook-Timestamp", stamp)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(Sign(w.Key, w.ID+"."+stamp+"."+string(w.Body))))
	// A redirect would take the event somewhere that nobody approved.
	client := http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(req)
	if err != nil {
		return true, errors.Unwrap(err) // The wrapper quotes the URL.
	}
	defer res.Body.Close()
	if res.StatusCode/100 == 2 {
		return false, nil
	}
	again = res.StatusCode/100 == 5 || res.StatusCode == http.StatusRequestTimeout || res.StatusCode == http.StatusTooManyRequests
	return again, fmt.Errorf("the receiver answered %d %s", res.StatusCode, http.StatusText(res.StatusCode))
}
