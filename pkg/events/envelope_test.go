package events

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestAnAnswerReadsAsAnyMessageDoes(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"data", `,"data":`, "}", `"}`}))
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.MapOf(text, text).Draw(t, "data")
		m, err := NewMessage("id"+text.Draw(t, "id"), "oats:test", TypeAnswer, data)
		if err != nil {
			t.Fatal(err)
		}
		raw, _ := m.MarshalJSON()
		want, wantErr := Decode(raw)
		got, err := DecodeAnswer(raw)
		if err != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s reads as %v (%v), not %v (%v)", raw, got, err, want, wantErr)
		}
	})
}
