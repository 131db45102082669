package bus

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"

	"go.uber.org/zap"
)

var errDamaged = errors.New("the store is damaged")

// serverLog passes the server's log on, and keeps the complaint that ends a
// start: the server reports it nowhere else.
type serverLog struct {
	*zap.SugaredLogger
	mu    sync.Mutex
	fatal string
}

func (l *serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l *serverLog) Tracef(format string, args ...any)  { l.Debugf(format, args...) }

// Warnf leaves out the warning about maxMessage, which would come with every start.
func (l *serverLog) Warnf(format string, args ...any) {
	if !strings.HasPrefix(format, "Maximum payloads") {
		l.SugaredLogger.Warnf(format, args...)
	}
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Sprintf(format, args...)
}

// startFailure blames a store that existed, unless the disk is merely full.
func (l *serverLog) startFailure(storeExisted bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.fatal == "":
		return nil
	case storeExisted && !strings.Contains(l.fatal, syscall.ENOSPC.Error()):
		return fmt.Errorf("%w: %s", errDamaged, l.fatal)
	}
	return errors.New(l.fatal)
}
