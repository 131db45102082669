package files

import (
	"time"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever its file does, since no program can set a change time back.
// What was read from a file holds while the stamp from before the reading does, unless that was [Stamp.Recent].
type Stamp struct {
	inode         uint64
	size, changed int64
}

// StampAt stamps an entry of an open directory. It does not follow a link.
func StampAt(dir int, name string) (Stamp, error) { return stamp(dir, name, unix.AT_SYMLINK_NOFOLLOW) }

// StampOf stamps the file that a path leads to.
func StampOf(path string) (Stamp, error) { return stamp(unix.AT_FDCWD, path, 0) }

func stamp(dir int, name string, flags int) (Stamp, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, flags)
	return Stamp{stat.Ino, stat.Size, stat.Ctim.Nano()}, err
}

// Recent reports whether another change could still get the same time, since
// file systems keep time in ticks: of two seconds at most, and usually of a few milliseconds.
func (s Stamp) Recent(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return s.changed > now.Add(-tick).UnixNano()
}
