package client

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strconv"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/events"
)

// Offer readies content for an [events.Upload] command. It completes the
// request, and answers the service's requests for chunks until withdraw is called.
func (c *Client) Offer(req *events.UploadRequest, content *io.SectionReader) (withdraw func(), err error) {
	if content.Size() > events.MaxUpload {
		return nil, events.UploadTooLarge()
	}
	sum := sha256.New()
	if req.Bytes, err = io.Copy(sum, io.NewSectionReader(content, 0, content.Size())); err != nil {
		return nil, err
	}
	req.SHA256 = fmt.Sprintf("%x", sum.Sum(nil))
	chunk := make([]byte, min(events.UploadChunk, req.Bytes))
	sub, err := c.conn.Subscribe(c.host.UploadSource(req.SHA256), func(m *nats.Msg) {
		// The service refuses a chunk that is short or wrong.
		offset, _ := strconv.ParseInt(string(m.Data), 10, 64)
		n, _ := content.ReadAt(chunk, offset)
		_ = m.Respond(chunk[:n])
	})
	return func() { _ = sub.Unsubscribe() }, err
}
