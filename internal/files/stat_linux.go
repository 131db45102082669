package files

import (
	"io/fs"
	"syscall"
)

// Identity returns a file's inode number and the time of its last change,
// which no program can set back.
func Identity(info fs.FileInfo) [2]uint64 {
	stat := info.Sys().(*syscall.Stat_t) //nolint:forcetypeassert // It comes from the os package.
	return [2]uint64{stat.Ino, uint64(stat.Ctim.Nano())}
}
