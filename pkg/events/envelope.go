package events

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
)

// Message is a CloudEvent. It travels as structured JSON.
type Message = event.Event

// ContentType is the Content-Type header of every stored message.
const ContentType = "application/cloudevents+json"

// CloudEvent extension attributes.
const (
	// ExtCause is the id of the command or event that led to this message.
	ExtCause = "causeid"
	// ExtCaller is the nonce of a local caller that waits for the answer.
	ExtCaller = "caller"
	// ExtLender is the nonce of a local process that offers its environment in place of a remote caller.
	ExtLender = "lender"
	// ExtReplayOf is the id of the failed command that this one repeats.
	ExtReplayOf = "replayof"
	// ExtRequestID is the request id given to a replay.
	ExtRequestID = "requestid"
	// ExtSequence is an event's place in the history. Readers add it.
	ExtSequence = "sequence"
)

// NewID returns a fresh message id.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// Encoded is JSON that its maker vouches for. [NewMessage] takes it without another look.
type Encoded []byte

// NewMessage wraps data in a CloudEvent.
func NewMessage(id, source, messageType string, data any) (Message, error) {
	m := event.New()
	m.SetID(id)
	m.SetSource(source)
	m.SetType(messageType)
	m.SetTime(time.Now().UTC())
	if encoded, ok := data.(Encoded); ok {
		m.SetDataContentType(event.ApplicationJSON)
		m.DataEncoded = encoded
	} else if err := m.SetData(event.ApplicationJSON, data); err != nil {
		return m, fmt.Errorf("encode %s: %w", messageType, err)
	}
	return m, nil
}

// Decode reads and validates a structured-JSON CloudEvent. With an error it
// still returns the attributes that it could read.
func Decode(raw []byte) (Message, error) {
	m := event.New()
	err := m.UnmarshalJSON(raw)
	if m.Context == nil {
		m = event.New()
	}
	if err == nil {
		err = m.Validate()
	}
	if err != nil {
		return m, Errorf(CodeBadArgs, "not a CloudEvent: %s", strings.TrimSpace(err.Error())).
			WithRemedy(`send structured JSON with "specversion": "1.0", "id", "source", "type" and "data"`)
	}
	return m, nil
}

// DecodeAnswer is [Decode] for the reply to a query, which has no extensions and
// so ends with its data. That may be megabytes, and is neither scanned nor copied.
func DecodeAnswer(raw []byte) (Message, error) {
	head, data, _ := bytes.Cut(bytes.TrimSuffix(raw, []byte("}")), []byte(`,"data":`))
	m, err := Decode(append(slices.Clip(head), '}'))
	m.DataEncoded = data
	return m, err
}

// Data decodes the payload of m.
func Data[T any](m Message) (T, error) {
	var v T
	if err := json.Unmarshal(m.Data(), &v); err != nil {
		return v, fmt.Errorf("decode %s %s: %w", m.Type(), m.ID(), err)
	}
	return v, nil
}

// Extension returns a text extension attribute, or "".
func Extension(m Message, name string) string {
	text, _ := m.Extensions()[name].(string)
	return text
}

// SetExtension sets a text extension attribute, unless value is empty.
func SetExtension(m *Message, name, value string) {
	if value != "" {
		m.SetExtension(name, value)
	}
}
