package rpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// chunked returns the lines in which omp would send a frame.
func chunked(frame string, size int) (lines []string) {
	pieces := slices.Collect(slices.Chunk([]byte(frame), size))
	for i, piece := range pieces {
		line, _ := json.Marshal(map[string]any{"type": "rpc_chunk", "chunkId": "c", "index": i, "count": len(pieces), "byteLength": len(frame), "data": piece})
		lines = append(lines, string(line)+"\n")
	}
	return lines
}

func readAll(r io.Reader, limit int) (frames []Frame, err error) {
	for reader := NewReader(r, limit); ; {
		f, err := reader.Next()
		if err != nil {
			return frames, err
		}
		frames = append(frames, f)
	}
}

const sample = `{"type":"notice","message":"héllo, wörld"}`

// broken maps output to the error that it must end in, under a limit of 200 bytes.
func broken() map[string]error {
	parts := chunked(sample, 16)
	return map[string]error{
		strings.Repeat("x", 201):                                       ErrOversized,
		chunked(strings.Repeat(" ", 201), 16)[0]:                       ErrOversized,
		`{"type":"rpc_frame_error"}` + "\n":                            ErrOversized,
		sample:                                                         io.ErrUnexpectedEOF,
		parts[0] + parts[1]:                                            io.ErrUnexpectedEOF,
		parts[1] + parts[2]:                                            ErrChunks,
		parts[0] + parts[2] + parts[1]:                                 ErrChunks,
		parts[0] + parts[0]:                                            ErrChunks,
		parts[0] + sample + "\n" + parts[1] + parts[2]:                 ErrChunks,
		parts[0] + strings.Replace(parts[1], `"c"`, `"d"`, 1):          ErrChunks,
		strings.Replace(parts[0], `"data":"`, `"data":"!`, 1):          ErrChunks,
		strings.ReplaceAll(strings.Join(parts, ""), `:44,`, `:45,`):    ErrChunks,
		strings.Replace(parts[0], `"count":3`, `"count":999999999`, 1): ErrChunks,
		strings.Join(chunked(`{"type":"rpc_chunk"}`, 16), ""):          ErrChunks,
	}
}

func TestBrokenOutputYieldsNoFrame(t *testing.T) {
	for output, want := range broken() {
		if frames, err := readAll(strings.NewReader(output), 200); len(frames) > 0 || !errors.Is(err, want) {
			t.Errorf("%q gave %d frames and %v, not %v", output, len(frames), err, want)
		}
	}
	for _, line := range []string{"npm notice", "[]", "null", "{}", `{"type":1}`, `{"type":"a"} {"type":"b"}`} {
		_, err := readAll(strings.NewReader(line+"\n"), 200)
		if stray, found := errors.AsType[*StrayError](err); !found || stray.Line != line {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func TestFramesArriveWholeHoweverTheyAreSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOf(rapid.String()).Draw(t, "texts")
		var stream string
		for _, text := range texts {
			quoted, _ := json.Marshal(text)
			frame := fmt.Sprintf(`{"type":"notice","options":7,"message":%s}`, quoted)
			if rapid.Bool().Draw(t, "chunked") {
				stream += strings.Join(chunked(frame, rapid.IntRange(len(frame)/maxChunks+1, len(frame)).Draw(t, "size")), "")
			} else {
				stream += frame + rapid.SampledFrom([]string{"\n", "\r\n", "\n\n"}).Draw(t, "end")
			}
		}
		frames, err := readAll(iotest.HalfReader(strings.NewReader(stream)), MaxFrame)
		if !slices.EqualFunc(frames, texts, func(f Frame, text string) bool { return f.Words() == text }) || !errors.Is(err, io.EOF) {
			t.Fatalf("read %d of %d frames, and then %v", len(frames), len(texts), err)
		}
	})
}

func FuzzReader(f *testing.F) {
	for output := range broken() {
		f.Add([]byte(output))
	}
	f.Add([]byte(strings.Join(chunked(sample, 5), "") + "\r\n" + sample + "\n"))
	f.Add([]byte(`{"type":"message_end","message":{"role":"assistant","content":[{"type":"toolCall","arguments":{}},{"type":"image","data":"AA=="},1]}}` + "\n"))
	f.Fuzz(func(t *testing.T, output []byte) {
		const limit = 200
		frames, err := readAll(bytes.NewReader(output), limit)
		for _, frame := range frames {
			if frame.Type == "" || frame.Type == "rpc_chunk" || len(frame.Message)+len(frame.Data) > limit {
				t.Fatalf("it let this through: %+v", frame)
			} else if _, err := json.Marshal(frame.Said().Entries()); err != nil {
				t.Fatalf("its entries cannot be stored: %v", err)
			}
		}
		again, errAgain := readAll(iotest.OneByteReader(bytes.NewReader(output)), limit)
		if len(again) != len(frames) || errAgain.Error() != err.Error() {
			t.Fatalf("at once it gives %d frames and %v, and byte by byte %d and %v", len(frames), err, len(again), errAgain)
		}
	})
}
