package rpc

import (
	"slices"
	"strings"
	"testing"

	"oats.example/oats/pkg/events"
)

func TestAReplayFollowsTheLastBranchAndHidesWhatIsHidden(t *testing.T) {
	transcript := "\ufeff" + strings.Join([]string{
		`{"type":"session","id":"s"}`,
		`{"type":"message","id":"1","parentId":null,"message":{"role":"system","content":"hidden"}}`,
		`{"type":"message","id":"2","parentId":"1","message":{"role":"user","content":"[oats 0123abcd] Hello."}}`,
		`{"type":"message","id":"x","parentId":"2","message":{"role":"assistant","content":"abandoned"}}`,
		`{"type":"message","id":"3","parentId":"2","message":{"role":"user","synthetic":true,"content":"hidden"}}`,
		`{"type":"custom_message","id":"4","parentId":"3","display":false,"content":"hidden"}`,
		`{"type":"message","id":"cut`,
		`{"type":"custom_message","id":"5","parentId":"4","display":true,"content":"Shown."}`,
		`{"type":"message","id":"6","parentId":"5","message":{"role":"developer","content":"hidden"}}`,
		`{"type":"compaction","id":"7","parentId":"6","summary":"Summary."}`,
		`{"type":"message","id":"8","parentId":"7","message":{"role":"assistant","content":[{"type":"thinking","redacted":true,"thinking":"hidden"},{"type":"text","text":"Hi."}]}}`,
	}, "\r\n")
	var got []string
	err := Replay(strings.NewReader(transcript), int64(len(transcript)), func(e events.Entry) { got = append(got, string(e.Kind)+" "+e.Text) })
	if want := []string{"prompt Hello.", "notice Shown.", "compaction Summary.", "reply Hi."}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v", got, err)
	}
}
