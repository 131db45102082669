package holder

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
)

// Conn is a connection to or from a holder. It carries lines of JSON and then,
// if it is a view, frames: a topic, a line end, four bytes of length, and the data.
type Conn struct {
	// ended is called when nothing more will come.
	ended  func()
	conn   net.Conn
	reader *bufio.Reader
}

func newConn(conn net.Conn) *Conn {
	return &Conn{ended: func() {}, conn: conn, reader: bufio.NewReader(conn)}
}

func (c *Conn) send(v any) error { return json.NewEncoder(c.conn).Encode(v) }

func (c *Conn) receive(v any) error {
	line, err := c.reader.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, v)
}

// maxFrame fits into one message on any bus.
const maxFrame = 256 << 10

// WriteFrame sends data, in several frames if it is long. Goroutines may call it side by side.
func (c *Conn) WriteFrame(topic string, data []byte) error {
	for {
		n := min(len(data), maxFrame)
		frame := net.Buffers{binary.BigEndian.AppendUint32([]byte(topic+"\n"), uint32(n)), data[:n]}
		if _, err := frame.WriteTo(c.conn); err != nil || n == len(data) {
			return err
		}
		data = data[n:]
	}
}

// ReadFrame waits for a frame. An error means that the view has ended.
func (c *Conn) ReadFrame() (topic string, data []byte, err error) {
	var length uint32
	if topic, err = c.reader.ReadString('\n'); err == nil {
		err = binary.Read(c.reader, binary.BigEndian, &length)
	}
	if err != nil {
		return "", nil, err
	} else if length > maxFrame {
		return "", nil, errors.New("a frame is too long")
	}
	data = make([]byte, length)
	_, err = io.ReadFull(c.reader, data)
	return topic[:len(topic)-1], data, err
}

// Close hangs up. A holder that has launched goes on.
func (c *Conn) Close() error {
	c.ended()
	return c.conn.Close()
}
