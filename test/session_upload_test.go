package test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func TestSimultaneousUploadsOfOneNameNeverOverwrite(t *testing.T) {
	w := newWorld(t)
	home := w.answering().Home
	content := func(i int) string { return strings.Repeat(fmt.Sprint("upload ", i/2, "\x00\xff"), 150_000) }
	paths, failures := make([]string, 8), make([]error, 8)
	var uploads sync.WaitGroup
	for i := range paths {
		w.write(fmt.Sprint(i, "/shot.png"), content(i))
		uploads.Go(func() {
			paths[i], failures[i] = w.Run(w.repo, "oats", "session", "upload", "dev-1", "--file", fmt.Sprint(w.Dir, "/", i, "/shot.png"))
		})
	}
	uploads.Wait()
	w.check(errors.Join(failures...))
	for i, path := range paths {
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || w.read(path) != content(i) {
			t.Errorf("%s is not upload %d: %v, %v", path, i, info, err)
		}
	}
	if names := fmt.Sprint(entries(home + "/.oats-attachments")); names != "[shot-2.png shot-3.png shot-4.png shot-5.png shot-6.png shot-7.png shot-8.png shot.png]" {
		t.Errorf("the attachments are %s", names)
	}
	w.oats("session", "input", "dev-1", "--text", "the first that it hears")
	w.heard("the first that it hears\n")
}

func TestAnUploadFollowsNoLink(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(w.spawn().Home, ".oats-attachments")
	w.write("outside/victim", "untouched")
	w.write("note.txt", "note")
	upload := []string{"session", "upload", "dev-1", "--file", w.Dir + "/note.txt"}
	for _, target := range []string{w.Dir + "/outside", "work"} {
		w.check(os.Symlink(target, dir))
		w.refuses(upload, "E_UPLOAD_FAILED", "is a link")
		w.check(os.Remove(dir))
	}
	w.check(errors.Join(os.Mkdir(dir, 0o777), os.Symlink(w.Dir+"/outside/victim", dir+"/note.txt"), os.Symlink(w.Dir+"/outside/new", dir+"/note-2.txt")))
	if path := w.oats(upload...); path != dir+"/note-3.txt" || w.read(w.Dir, "outside/victim") != "untouched" || len(entries(w.Dir+"/outside")) != 1 {
		t.Errorf("it went to %s, and outside are %v", path, entries(w.Dir+"/outside"))
	}
}

func TestAnUploadIsWholeOrAbsent(t *testing.T) {
	w := newWorld(t)
	home := w.spawn().Home
	w.write("big", "")
	w.check(os.Truncate(w.Dir+"/big", events.MaxUpload+1))
	w.refuses([]string{"session", "upload", "dev-1", "--file", w.Dir + "/big"}, "E_UPLOAD_TOO_LARGE")
	if _, err := w.Run(w.repo, "sh", "-c", "cat ../big | oats session receive dev-1 --name big"); err == nil || !strings.Contains(err.Error(), "E_UPLOAD_TOO_LARGE") {
		t.Errorf("receive ended with %v", err)
	}
	c := w.client()
	req := events.UploadRequest{Target: events.Target{Home: home}, Name: "big", Bytes: events.MaxUpload + 1}
	if _, err := client.Do(t.Context(), c, events.Upload, req); !errors.Is(err, events.CodeUploadTooLarge) {
		t.Errorf("the service answered %v", err)
	}
	if _, err := os.Lstat(home + "/.oats-attachments"); err == nil {
		t.Error("a refused upload wrote something")
	}

	// The file changes after it was announced.
	withdraw, err := c.Offer(&req, io.NewSectionReader(changing{}, 0, 6))
	w.check(err)
	defer withdraw()
	if _, err := client.Do(t.Context(), c, events.Upload, req); !errors.Is(err, events.CodeUploadFailed) || len(entries(home+"/.oats-attachments")) > 0 {
		t.Errorf("it ended with %v, and left %v", err, entries(home+"/.oats-attachments"))
	}

	w.check(os.Truncate(w.Dir+"/big", events.MaxUpload))
	got := answer[events.UploadResult](w, "session", "upload", "dev-1", "--file", w.Dir+"/big")
	if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(w.read(got.Path)))); got.Bytes != events.MaxUpload || got.SHA256 != sum {
		t.Errorf("%+v has the sum %s", got, sum)
	}
}

// changing reads differently each time.
type changing struct{}

func (changing) ReadAt(p []byte, _ int64) (int, error) { return copy(p, events.NewID()), nil }
