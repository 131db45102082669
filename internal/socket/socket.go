// Package socket opens unix sockets at paths of any length.
package socket

import (
	"net"
	"os"
	"path/filepath"

	"oats.example/oats/internal/files"
)

// MaxPath is the longest socket path that both Linux and macOS take.
const MaxPath = 103

// Listen replaces whatever is at path with a new socket, so the caller must
// hold the lock that guards it. Closing the listener leaves the file.
func Listen(path string) (*net.UnixListener, error) {
	if err := files.Remove(path); err != nil {
		return nil, err
	}
	return shortened(path, func(addr *net.UnixAddr) (*net.UnixListener, error) {
		listener, err := net.ListenUnix("unix", addr)
		if err == nil {
			listener.SetUnlinkOnClose(false)
		}
		return listener, err
	})
}

// Dial connects to the socket at path.
func Dial(path string) (*net.UnixConn, error) {
	return shortened(path, func(addr *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, addr)
	})
}

// shortened reaches a long path through a link to its directory, which exists
// only for the length of the call.
func shortened[T any](path string, use func(*net.UnixAddr) (T, error)) (T, error) {
	if len(path) > MaxPath {
		private, err := os.MkdirTemp("/tmp", "oats")
		if err != nil {
			return *new(T), err
		}
		defer os.RemoveAll(private)
		link := filepath.Join(private, "d")
		if err := os.Symlink(filepath.Dir(path), link); err != nil {
			return *new(T), err
		}
		path = filepath.Join(link, filepath.Base(path))
	}
	return use(&net.UnixAddr{Name: path, Net: "unix"})
}
