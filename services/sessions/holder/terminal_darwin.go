package holder

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	getTermios = unix.TIOCGETA
	setTermios = unix.TIOCSETA
	// maxLine is the longest line that the kernel's line editor takes.
	maxLine = 1023
)

// arguments reads the kernel's list: their number, the program's path, padding, and then the arguments.
func arguments(pid int) []string {
	raw, _ := unix.SysctlRaw("kern.procargs2", pid)
	if len(raw) < 4 {
		return nil
	}
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	all := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return all[:min(len(all), int(binary.NativeEndian.Uint32(raw)))]
}
