package bus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// The server mends a damaged store without a word, by dropping what it cannot
// read. Marks that are kept outside the store let us notice.

var errDamaged = errors.New("it is damaged")

// marks holds a sequence number that each stream is known to have reached.
type marks map[string]uint64

// check compares a stream with its mark, and with whether it had anything on the disk.
func (m marks) check(info *jetstream.StreamInfo, hadData bool) error {
	state, name := info.State, info.Config.Name
	switch {
	case name == events.CommandStream: // It has gaps by design, and is mostly empty.
	case state.LastSeq < m[name], state.NumDeleted > 0:
		return fmt.Errorf("%w: %s has lost messages", errDamaged, name)
	case name == events.ReceiptStream && state.Msgs == 0 && (hadData || m[name] > 0):
		return fmt.Errorf("%w: %s has lost all its messages", errDamaged, name)
	}
	return nil
}

// hasReceipts reports whether the store holds more bytes of receipts than a write that was cut short.
func (b *Bus) hasReceipts() bool {
	blocks, _ := fs.Glob(os.DirFS(b.dir.Store()), "jetstream/*/streams/"+events.ReceiptStream+"/msgs/*.blk")
	for _, block := range blocks {
		if info, err := os.Stat(filepath.Join(b.dir.Store(), block)); err == nil && info.Size() > 256 {
			return true
		}
	}
	return false
}

// setAside moves the store out of the way, with the reason for `oats doctor` to report.
func (b *Bus) setAside(reason error) error {
	aside := b.dir.SetAside(time.Now().UTC().Format("20060102T150405.000Z"))
	b.log.Error("setting the store aside", zap.Error(reason), zap.String("path", aside))
	if err := errors.Join(os.MkdirAll(aside, 0o700), os.WriteFile(filepath.Join(aside, "REASON"), []byte(reason.Error()+"\n"), 0o600)); err != nil {
		return err
	}
	if err := os.Rename(b.dir.Store(), filepath.Join(aside, "store")); err != nil && !files.Missing(err) {
		return err
	}
	return files.Remove(b.dir.StoreMarks())
}

// Failed is closed when the store takes no more writes, as after a full disk
// or its deletion. Only a new server mends that, so the process should exit.
func (b *Bus) Failed() <-chan struct{} { return b.failed }

// reserveSize is room enough to start, recover and prune on a full disk.
const reserveSize = 4 << 20

// keepReserve holds some disk space while there is plenty, and gives it up when there is none.
func (b *Bus) keepReserve() {
	// Without a reserve, a full disk only takes longer to get out of.
	if free, known := files.Free(string(b.dir)); known && free < reserveSize/4 {
		_ = os.Remove(b.dir.Reserve())
	} else if free > 2*reserveSize && !files.Exists(b.dir.Reserve()) {
		go func() { _ = os.WriteFile(b.dir.Reserve(), make([]byte, reserveSize), 0o600) }()
	}
}
