package driver

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/rpc"
)

// An approval is a choice between these, under a title that begins so. The guard asks in the same way for pi.
const (
	approvalTitle = "Allow tool: "
	approveOption = "Approve"
	denyOption    = "Deny"
)

// dialog is an open question. Its request has the words that the question may have masked.
type dialog struct {
	events.Question
	request rpc.Frame
}

func (o dialog) reason() string {
	if o.Kind == events.QuestionApproval {
		return "it asks for permission to use " + o.Tool
	}
	return "it asks: " + o.Title
}

// asked takes a request of an extension. The caller holds d.mu.
func (d *driver) asked(p *process, f rpc.Frame) {
	// A secret may span lines.
	title, detail, _ := strings.Cut(d.mask.Text(f.Title), "\n")
	q := events.Question{ID: events.Key(f.ID)[:6], Kind: events.QuestionText, Title: title}
	q.Detail = strings.TrimSpace(detail + "\n" + cmp.Or(f.Words(), f.Prefill, f.Placeholder))
	switch tool, approval := strings.CutPrefix(title, approvalTitle); f.Method {
	case "select":
		if q.Kind, q.Options = events.QuestionChoice, f.Options; approval && slices.Equal(f.Options, []string{approveOption, denyOption}) {
			q.Kind, q.Options, q.Tool = events.QuestionApproval, nil, tool
			q.Detail = cmp.Or(q.Detail, d.argumentsOf(tool))
		}
	case "confirm":
		q.Kind = events.QuestionConfirm
	case "input", "editor":
	case "cancel":
		d.settle(f.TargetID, events.EntryWithdrawn, "")
		return
	case "notify":
		d.notice(f.NotifyType == "error", "%s", f.Words())
		return
	default:
		if f.StatusKey == "oats-guard" {
			d.guarded(f.StatusText)
		}
		return
	}
	q = d.mask.Question(q)
	d.dialogs = append(d.dialogs, dialog{q, f})
	d.add(events.Entry{Kind: events.EntryQuestion, ID: q.ID, Question: &q})
	if f.Timeout > 0 { // pi then goes on without a word.
		time.AfterFunc(time.Duration(f.Timeout)*time.Millisecond, func() {
			d.do(func() {
				if d.harness == p {
					d.settle(f.ID, events.EntryWithdrawn, "it timed out")
				}
			})
		})
	}
}

// argumentsOf stands in where omp names only the tool, as for a host tool. It does not say which call it means, so each gets a line.
func (d *driver) argumentsOf(tool string) string {
	var lines []string
	for _, call := range d.calls {
		if call.Name == tool {
			lines = append(lines, string(call.Input))
		}
	}
	return strings.Join(lines, "\n")
}

// settle closes the dialog of a request, if that is open. The caller holds d.mu.
func (d *driver) settle(request, status, text string) {
	if i := slices.IndexFunc(d.dialogs, func(o dialog) bool { return o.request.ID == request }); i >= 0 {
		d.add(events.Entry{Kind: events.EntryAnswer, ID: d.dialogs[i].ID, Status: status, Text: text})
		d.dialogs = slices.Delete(d.dialogs, i, i+1)
	}
}

// withdraw dismisses every dialog. The caller holds d.mu.
func (d *driver) withdraw() {
	for _, open := range slices.Clone(d.dialogs) {
		if d.harness != nil {
			d.harness.send(rpc.Command{ID: open.request.ID, Type: "extension_ui_response", Cancelled: true})
		}
		d.settle(open.request.ID, events.EntryWithdrawn, "")
	}
}

// answer settles a question. The caller holds d.mu.
func (d *driver) answer(req events.AnswerRequest) (events.AnswerResult, error) {
	var ids []string
	for _, open := range d.dialogs {
		ids = append(ids, open.ID)
	}
	i := slices.Index(ids, req.Question)
	switch {
	case len(ids) == 0:
		return events.AnswerResult{}, events.Errorf(events.CodeNoQuestion, "no question is open").WithRemedy("`oats timeline` shows what became of the last")
	case req.Question == "" && len(ids) == 1:
		i = 0
	case req.Question == "":
		return events.AnswerResult{}, events.Errorf(events.CodeBadArgs, "%d questions are open", len(ids)).WithRemedy("choose with --question: %s", strings.Join(ids, ", "))
	case i < 0:
		return events.AnswerResult{}, events.Errorf(events.CodeNoQuestion, "the question %q is not open", req.Question).WithRemedy("these are: %s", strings.Join(ids, ", "))
	}
	open := d.dialogs[i]
	response, status, err := open.respond(req)
	if err != nil {
		return events.AnswerResult{}, err
	}
	response.ID, response.Type = open.request.ID, "extension_ui_response"
	d.harness.send(response)
	var text string
	if status == events.EntryAnswered {
		text = *response.Value
	}
	d.settle(open.request.ID, status, text)
	return events.AnswerResult{Question: open.Question, Status: status}, nil
}

func (o dialog) respond(req events.AnswerRequest) (response rpc.Command, status string, err error) {
	yesOrNo, approved := o.Kind == events.QuestionApproval || o.Kind == events.QuestionConfirm, req.Decision == events.DecisionApprove
	if status = events.EntryDenied; approved {
		status = events.EntryApproved
	}
	switch {
	case yesOrNo && req.Decision == events.DecisionAnswer:
		err = events.Errorf(events.CodeBadArgs, "%q takes a yes or a no", o.Title).WithRemedy("use `oats approve` or `oats deny`")
	case o.Kind == events.QuestionConfirm:
		response.Confirmed = &approved
	case yesOrNo && approved:
		response.Value = new(approveOption)
	case yesOrNo:
		response.Value = new(denyOption)
	case approved:
		err = events.Errorf(events.CodeBadArgs, "%q takes an answer, not an approval", o.Title).WithRemedy("use `oats answer` or `oats deny`")
	case req.Decision == events.DecisionDeny:
		response.Cancelled = true
	case o.Kind == events.QuestionText:
		response.Value, status = &req.Text, events.EntryAnswered
	default:
		i := slices.Index(o.Options, req.Text)
		if number, _ := strconv.Atoi(req.Text); i < 0 && number <= len(o.Options) {
			i = number - 1
		}
		if i < 0 {
			return response, "", events.Errorf(events.CodeBadArgs, "%q is none of the options, nor the number of one", req.Text).WithRemedy("%s", suggest.OneOf(req.Text, o.Options))
		}
		response.Value, status = &o.request.Options[i], events.EntryAnswered
	}
	return response, status, err
}

// typed takes a line from the console. It answers the oldest question if one is open, and otherwise prompts.
func (d *driver) typed(line string) {
	d.do(func() {
		if len(d.dialogs) == 0 {
			d.prompt(line)
			return
		}
		open := d.dialogs[0]
		req := events.AnswerRequest{Question: open.ID, Decision: events.DecisionAnswer, Text: line}
		if open.Kind == events.QuestionApproval || open.Kind == events.QuestionConfirm {
			decisions := map[string]string{"y": events.DecisionApprove, "yes": events.DecisionApprove, "n": events.DecisionDeny, "no": events.DecisionDeny}
			if req.Decision = decisions[strings.ToLower(strings.TrimSpace(line))]; req.Decision == "" {
				d.console.hint("Type y or n, then Enter.")
				return
			}
		}
		if _, err := d.answer(req); err != nil {
			d.console.hint(err.Error())
		}
	})
}
