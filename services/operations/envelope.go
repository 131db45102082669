package operations

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

// shownOutput is how much of an output that is no envelope a failure keeps.
const shownOutput = 2048

type envelope struct {
	SchemaVersion int             `json:"schemaVersion"`
	OK            *bool           `json:"ok"`
	Result        json.RawMessage `json:"result"`
	Error         *events.Error   `json:"error"`
}

// judge takes a provider at its word only if it printed exactly one envelope, and its exit status agrees.
func (a *attempt) judge(out proc.Result, err error) {
	seen, started := observe(out, err)
	var answer envelope
	stdout := bytes.TrimSpace(out.Stdout)
	whole := json.Unmarshal(stdout, &answer) == nil && answer.SchemaVersion == 1 && answer.OK != nil
	if seen.Envelope = stdout; !whole {
		seen.Envelope, seen.Stdout = nil, strings.ToValidUTF8(string(stdout[max(0, len(stdout)-shownOutput):]), "")
	}
	if a.Result.Kind == events.OperationProgram {
		seen.Envelope, seen.Stdout = nil, ""
	}
	switch {
	case !started:
		a.Status, a.Failure = events.Failed, events.Errorf(events.CodeCapabilityBroken, "%s could not be started: %v", a.Result.Operation, err).WithRemedy("check the #! line of its file")
	case errors.Is(err, proc.ErrTimeout):
		a.unconfirmed(events.CodeOperationTimeout, seen, err.Error())
	case errors.Is(err, proc.ErrOutput):
		a.unconfirmed(events.CodeOperationResult, seen, err.Error())
	case a.Result.Kind == events.OperationProgram && seen.Exit == nil:
		a.unconfirmed(events.CodeOperationResult, seen, fmt.Sprintf("ended with %v", err))
	case a.Result.Kind == events.OperationProgram:
		a.exited(events.ProgramOutput{Exit: *seen.Exit, Stdout: out.Stdout, Stderr: out.Stderr})
		a.exit = err
	case !whole && err != nil:
		a.unconfirmed(events.CodeOperationResult, seen, fmt.Sprintf("printed no single envelope, and ended with %v", err))
	case !whole:
		a.unconfirmed(events.CodeOperationResult, seen, "did not print exactly one JSON envelope")
	case !*answer.OK:
		a.refused(cmp.Or(answer.Error, &events.Error{}), seen)
	case answer.Error != nil:
		a.unconfirmed(events.CodeOperationResult, seen, "reported success together with an error")
	case err != nil:
		a.unconfirmed(events.CodeOperationResult, seen, fmt.Sprintf("reported success, but ended with %v", err))
	default:
		a.succeeded(answer.Result, seen)
	}
}

// exited keeps what a program printed out of its failure, which is an event for every host to read.
func (a *attempt) exited(out events.ProgramOutput) {
	a.Result.Result, _ = json.Marshal(out) // Bytes and text encode.
	if a.Status = events.Succeeded; out.Exit != 0 {
		a.Status, a.Failure = events.Failed, events.Errorf(events.CodeOperationFailed, "%s of %s exited with status %d", a.Result.Operation, a.Result.Capability, out.Exit).
			WithRemedy("`oats receipts ID` has the end of its errors")
	}
}

func (a *attempt) unconfirmed(code events.Code, seen events.Observed, what string) {
	seen.Unconfirmed = true
	remedy := "check what it did; `oats receipts --failed` has its id, and `oats replay ID --force` runs it again"
	if a.Result.Kind == events.OperationView {
		remedy = "mend the provider; --json shows what it printed"
	}
	a.Status, a.Failure = events.Unconfirmed, events.Errorf(code, "%s of %s %s", a.Result.Operation, a.Result.Capability, what).WithRemedy("%s", remedy).WithDetails(seen)
}

// refused passes the provider's own error on, also when that says that it cannot tell.
func (a *attempt) refused(failure *events.Error, seen events.Observed) {
	failure.Code, failure.Message = cmp.Or(failure.Code, events.CodeOperationFailed), cmp.Or(failure.Message, a.Result.Operation+" failed")
	var says events.Observed
	if json.Unmarshal(failure.Details, &says) != nil && failure.Details == nil {
		failure = failure.WithDetails(seen)
	}
	if a.Status, a.Failure = events.Failed, failure; says.Unconfirmed || failure.Code == events.CodeUnconfirmed {
		a.Status = events.Unconfirmed
	}
}

func (a *attempt) succeeded(result json.RawMessage, seen events.Observed) {
	if a.Result.Kind == events.OperationView {
		if err := checkView(result); err != nil {
			a.unconfirmed(events.CodeOperationResult, seen, "answered no view: "+err.Error())
			return
		}
	}
	a.Status, a.Result.Result, a.Result.Stderr = events.Succeeded, result, seen.Stderr
	var named events.OperationTarget
	_ = json.Unmarshal(result, &named) // A result may be any JSON.
	// A provider that only repeats its target has launched nothing.
	repeats := named.Home == a.About.Home && named.Home != "" || named.Home == "" && named.Instance == a.About.Instance
	if a.Result.Kind == events.OperationAction && !repeats {
		a.Result.Instance, a.Result.Home = named.Instance, named.Home
	}
}

func checkView(result json.RawMessage) error {
	var view events.View
	if err := json.Unmarshal(result, &view); err != nil || view.Documents == nil {
		return errors.New("its result must be {documents: [{label, kind?, path?, text?}], summary?}, with text in each field")
	}
	for i, document := range view.Documents {
		switch {
		case strings.TrimSpace(document.Label) == "":
			return fmt.Errorf("documents.%d has no label", i)
		case document.Kind != "" && document.Kind != "markdown" && document.Kind != "text":
			return fmt.Errorf("documents.%d.kind must be markdown or text", i)
		case document.Path != "" && !filepath.IsAbs(document.Path):
			return fmt.Errorf("documents.%d.path must be absolute", i)
		}
	}
	return nil
}
