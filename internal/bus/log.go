package bus

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"

	"go.uber.org/zap"
)

// serverLog passes the server's log on, and keeps the complaint that ends a
// start or the store's writes: the server reports those nowhere else.
type serverLog struct {
	*zap.SugaredLogger
	mu    sync.Mutex
	fatal string
	// full is set once the server has met a full disk.
	full       bool
	writeError func()
}

func (l *serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l *serverLog) Tracef(format string, args ...any)  { l.Debugf(format, args...) }

// Warnf leaves out the warning about maxMessage, which would come with every start.
func (l *serverLog) Warnf(format string, args ...any) {
	if !strings.HasPrefix(format, "Maximum payloads") {
		l.SugaredLogger.Warnf(format, args...)
		l.hear(fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.SugaredLogger.Errorf(format, args...)
	l.hear(fmt.Sprintf(format, args...))
}

func (l *serverLog) hear(complaint string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.full = l.full || strings.Contains(complaint, syscall.ENOSPC.Error())
	if l.writeError != nil && (l.full || strings.Contains(strings.ToLower(complaint), "critical write error")) {
		l.writeError()
	}
}

func (l *serverLog) onWriteError(call func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writeError = call
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Sprintf(format, args...)
}

// explain says why a start failed, if it did. It never blames the store for a full disk.
func (l *serverLog) explain(storeExisted bool, check func() error) error {
	l.mu.Lock()
	fatal := l.fatal
	l.mu.Unlock()
	err := errors.New(fatal)
	if fatal == "" {
		err = check()
	} else if storeExisted {
		err = fmt.Errorf("%w: %s", errDamaged, fatal)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && l.full {
		return syscall.ENOSPC
	}
	return err
}
