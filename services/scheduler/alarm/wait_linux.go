package alarm

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// systemWait has the kernel wake us at t, and reports whether it did.
func systemWait(ctx context.Context, t time.Time) bool {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return false
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()
	if unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(t.UnixNano())}, nil) != nil {
		return false
	}
	defer context.AfterFunc(ctx, func() { _ = timer.Close() })()
	_, err = timer.Read(make([]byte, 8))
	return err == nil
}
