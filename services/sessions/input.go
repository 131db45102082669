package sessions

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/holder"
)

// literal returns text with plain line ends, and refuses what a terminal would take for a key.
func literal(text string) (string, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	control := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	switch {
	case strings.TrimSpace(text) == "":
		return "", badArgs("give some text; keys are pressed with `oats attach`", "the input is blank")
	case len(text) > events.MaxInput:
		return "", badArgs("`oats session upload` it, and send its path", "the input is larger than the limit of 256 KiB")
	case control >= 0:
		r, _ := utf8.DecodeRuneInString(text[control:])
		return "", badArgs("remove it, or `oats session upload` the text", "byte %d of the input is the control character %U, which a terminal would take for a key", control+1, r)
	}
	return text, nil
}

// input journals the execution that it chose. The holder knows the command's
// id, so asking it again after a crash types nothing twice.
func (ss *sessions) input(ctx context.Context, call *service.Call, req events.InputRequest) (events.InputResult, error) {
	if _, err := literal(req.Text); err != nil {
		return events.InputResult{}, err
	}
	s, err := ss.chooseRunning(ctx, req.SessionTarget)
	if call.About(s.Ref); err == nil {
		ss.dropVanished(s.Home)
		if err = call.Journal(s); err == nil {
			return ss.submit(call, req, s)
		}
	}
	return events.InputResult{}, stoppedInput(s, err)
}

// stoppedInput keeps E_SESSION_NOT_RUNNING for a session that was never launched.
func stoppedInput(s selected, err error) error {
	if errors.Is(err, events.CodeSessionNotRunning) && s.Session.State != events.StateNotLaunched {
		failure := events.Classify(err, "")
		failure.Code = events.CodeInputFailed
		return failure
	}
	return err
}

func (ss *sessions) submit(call *service.Call, req events.InputRequest, s selected) (result events.InputResult, err error) {
	text, _ := literal(req.Text)
	err = call.Step("type", func() error {
		reply, err := holder.Submit(ss.dirOf(s.Home), s.execution(), holder.Paste{ID: call.ID, Text: text, Take: req.Take})
		result = events.InputResult{SessionInfo: ss.describe(s, &reply), Submitted: true}
		return err
	})
	if errors.Is(err, holder.ErrNoReply) {
		err = errMaybeTyped(s)
	}
	if err != nil {
		return events.InputResult{}, stoppedInput(s, err)
	}
	return result, nil
}

func errMaybeTyped(s selected) error {
	return events.Errorf(events.CodeUnconfirmed, "it is not known whether the text reached %s", s.Instance).WithRemedy("look with `oats logs` before you send it again")
}

func (ss *sessions) recoverInput(call *service.Call, req events.InputRequest, state json.RawMessage) (func(context.Context) (events.InputResult, error), error) {
	var s selected
	err := json.Unmarshal(state, &s)
	call.About(s.Ref)
	return func(context.Context) (events.InputResult, error) {
		if _, err := holder.Inspect(ss.dirOf(s.Home), s.execution()); err != nil {
			return events.InputResult{}, errMaybeTyped(s)
		}
		return ss.submit(call, req, s)
	}, err
}
