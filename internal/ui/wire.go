package ui

import (
	"encoding/json"

	"oats.example/oats/pkg/events"
)

// CallKind says what a [Call] asks for.
type CallKind string

// The kinds. A query and a command go to Service and Name. The others read or repeat what the bus has stored.
const (
	CallQuery    CallKind = "query"
	CallCommand  CallKind = "command"
	CallHistory  CallKind = "history"
	CallReceipts CallKind = "receipts"
	CallReplay   CallKind = "replay"
)

// Call is a request of the page. Its ID also becomes that of a command.
type Call struct {
	ID      string          `json:"id"`
	Kind    CallKind        `json:"kind"`
	Host    string          `json:"host"`
	Service string          `json:"service,omitempty"`
	Name    string          `json:"name,omitempty"`
	Data    json.RawMessage `json:"data"`
}

// HistoryRequest asks for the newest events, oldest first.
type HistoryRequest struct {
	Instance string `json:"instance,omitempty"`
	Limit    int    `json:"limit"`
}

// ReceiptsRequest asks for the newest receipts, newest first.
type ReceiptsRequest struct {
	Failed bool `json:"failed,omitempty"`
	Limit  int  `json:"limit"`
}

// ReplayRequest asks for a failed command to be run again.
type ReplayRequest struct {
	ID    string `json:"id"`
	Force bool   `json:"force,omitempty"`
}

// Frame is a message to the page: with an ID the progress or the end of a [Call], and else news of a host.
type Frame struct {
	ID     string        `json:"id,omitempty"`
	Step   string        `json:"step,omitempty"`
	Result any           `json:"result,omitempty"`
	Error  *events.Error `json:"error,omitempty"`

	Host    string          `json:"host,omitempty"`
	Link    *Link           `json:"link,omitempty"`
	Event   *events.Message `json:"event,omitempty"`
	Settled *Settled        `json:"settled,omitempty"`
	// Wrote names an instance whose timeline has a new entry.
	Wrote string `json:"wrote,omitempty"`
	// Stirred stands in for Settled from a host whose receipts are not followed: anything may have changed.
	Stirred bool `json:"stirred,omitempty"`
}

// Link says whether a host can be reached. No event is missed from when it is online until it is not.
type Link struct {
	Name   string `json:"name"`
	Local  bool   `json:"local"`
	Online bool   `json:"online"`
	// Peer marks a host that is reached through the hub. No Wrote comes from it.
	Peer bool `json:"peer,omitempty"`
	// Problem says why it is not online, if that is known.
	Problem string `json:"problem,omitempty"`
	// Place is the workspace to offer first.
	Place *events.Place `json:"place,omitempty"`
}

// Settled says that a command, of whichever client, has its receipt.
type Settled struct {
	ID       string        `json:"id"`
	Service  string        `json:"service"`
	Command  string        `json:"command"`
	Status   events.Status `json:"status"`
	Instance string        `json:"instance,omitempty"`
	ReplayOf string        `json:"replayOf,omitempty"`
}

// TerminalInput is a text message of a terminal's socket. Keys and output travel as binary ones.
type TerminalInput struct {
	// Shown says that one more piece of output is on the screen.
	Shown   bool         `json:"shown,omitempty"`
	Size    *events.Size `json:"size,omitempty"`
	Repaint bool         `json:"repaint,omitempty"`
}

// TerminalNews is a text message to a terminal. One with an Error, or a Status that has ended, is the last.
type TerminalNews struct {
	Status *events.ViewStatus `json:"status,omitempty"`
	Error  *events.Error      `json:"error,omitempty"`
}

// Uploaded answers an upload. Word is the file's path, quoted for a shell if need be.
type Uploaded struct {
	File  events.UploadResult `json:"file"`
	Word  string              `json:"word"`
	Error *events.Error       `json:"error,omitempty"`
}
