// Package rpc is the JSON protocol of pi and omp: its frames, what their
// messages mean for a timeline, and when a turn has ended. It starts no process.
package rpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// MaxFrame bounds a line, and a frame that is put together from chunks, in bytes.
const MaxFrame = 64 << 20

// maxChunks is how many of omp's 256 KiB pieces make up [MaxFrame].
const maxChunks = 256

// The ways in which output can break the protocol.
var (
	ErrOversized = errors.New("it wrote a frame larger than the limit of 64 MiB")
	ErrChunks    = errors.New("the chunks of a frame do not fit together")
)

// StrayError is a line that is no frame.
type StrayError struct{ Line string }

func (e *StrayError) Error() string { return "it wrote something that is not a frame: " + e.Line }

// Reader reads frames, and joins those that come in chunks.
type Reader struct {
	lines *bufio.Reader
	limit int
}

// NewReader returns a reader that holds at most about twice limit bytes.
func NewReader(r io.Reader, limit int) *Reader { return &Reader{bufio.NewReaderSize(r, 64<<10), limit} }

// Next returns the next frame. After an error the stream is not to be trusted any more.
func (r *Reader) Next() (Frame, error) {
	f, err := r.physical()
	if err == nil && f.Type == "rpc_chunk" {
		f, err = r.join(f.chunk)
	}
	if err == nil && f.Type == "rpc_frame_error" { // omp itself gave up on a frame.
		err = ErrOversized
	}
	return f, err
}

func (r *Reader) physical() (Frame, error) {
	for {
		line, err := r.line()
		if err != nil {
			return Frame{}, err
		} else if len(line) > 0 {
			return decode(line)
		}
	}
}

func (r *Reader) line() (line []byte, err error) {
	for {
		piece, err := r.lines.ReadSlice('\n')
		switch line = append(line, piece...); {
		case len(line) > r.limit:
			return nil, ErrOversized
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF) && len(line) > 0:
			return nil, io.ErrUnexpectedEOF
		default:
			return bytes.TrimSpace(line), err
		}
	}
}

func (r *Reader) join(first chunk) (Frame, error) {
	if first.ByteLength > r.limit {
		return Frame{}, ErrOversized
	} else if first.Count < 1 || first.Count > maxChunks {
		return Frame{}, ErrChunks
	}
	var whole []byte
	for index, piece := 0, first; ; index++ {
		var data []byte
		if json.Unmarshal(piece.Data, &data) != nil || piece.Index != index || len(whole)+len(data) > first.ByteLength ||
			piece.ChunkID != first.ChunkID || piece.Count != first.Count || piece.ByteLength != first.ByteLength {
			return Frame{}, ErrChunks
		}
		if whole = append(whole, data...); index == first.Count-1 {
			break
		}
		next, err := r.physical()
		if errors.Is(err, io.EOF) {
			return Frame{}, io.ErrUnexpectedEOF
		} else if err != nil {
			return Frame{}, err
		} else if piece = next.chunk; next.Type != "rpc_chunk" {
			return Frame{}, fmt.Errorf("%w: another frame came between them", ErrChunks)
		}
	}
	f, err := decode(whole)
	if len(whole) != first.ByteLength || f.Type == "rpc_chunk" {
		return Frame{}, ErrChunks
	}
	return f, err
}

func decode(line []byte) (f Frame, err error) {
	if !lenient(line, &f) || f.Type == "" {
		return Frame{}, &StrayError{string(line)}
	}
	return f, nil
}

// lenient passes over a field of an unexpected type, since frames that we do
// not know use our fields' names for other things.
func lenient(raw []byte, into any) bool {
	err := json.Unmarshal(raw, into)
	_, mismatch := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mismatch
}
