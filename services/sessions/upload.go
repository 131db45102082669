package sessions

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// attachments is the directory in a home that uploads go to.
const attachments = ".oats-attachments"

func checkUpload(req events.UploadRequest) error {
	name := req.Name
	switch {
	case req.Bytes > events.MaxUpload:
		return events.UploadTooLarge()
	case req.Bytes < 0 || len(req.SHA256) != 2*sha256.Size:
		return events.Errorf(events.CodeBadArgs, "an upload needs its size and its SHA-256").WithRemedy("docs/sessions.md lists the fields")
	case name == "" || name == "." || name == ".." || len(name) > 200 || name[0] == '-' || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl):
		return events.Errorf(events.CodeBadArgs, "%q cannot be the name of an attachment", name).
			WithRemedy("give --name one file name of at most 200 bytes, with no control character and no leading -")
	}
	return nil
}

// upload stores a file under a name of its own until it is whole and on the
// disk, and then links it to the first free name. A link never replaces anything.
func (ss *sessions) upload(ctx context.Context, call *service.Call, req events.UploadRequest) (events.UploadResult, error) {
	if err := checkUpload(req); err != nil {
		return events.UploadResult{}, err
	}
	ref, err := client.Ask(ctx, ss.Client, events.Locate, req.Target)
	if err != nil {
		return events.UploadResult{}, err
	}
	call.About(ref)
	result := events.UploadResult{Home: ref.Home, Bytes: req.Bytes, SHA256: req.SHA256}
	dir, err := openAttachments(ref.Home)
	if err == nil {
		defer dir.Close()
		defer dir.Remove(partial(call)) //nolint:errcheck // It may never have been made.
		err = call.Step("receive", func() error { return ss.receive(ctx, req, dir, partial(call)) })
	}
	if err == nil {
		err = call.Step("name", func() error { return publish(call, dir, req.Name, &result) })
	}
	if err != nil {
		return events.UploadResult{}, events.Errorf(events.CodeUploadFailed, "cannot store %s in %s: %v", req.Name, ref.Instance, err).
			WithRemedy("mend the cause, and upload it again")
	}
	return result, nil
}

func partial(call *service.Call) string { return ".partial-" + events.Key(call.ID) }

// openAttachments follows no link, whenever that is planted.
func openAttachments(home string) (*os.Root, error) {
	root, err := os.OpenRoot(home)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.Mkdir(attachments, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	named, err := root.Lstat(attachments)
	if err != nil || !named.IsDir() {
		return nil, fmt.Errorf("%s is a link or a file, where a directory should be", filepath.Join(home, attachments))
	}
	dir, err := root.OpenRoot(attachments)
	if err != nil {
		return nil, err
	}
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(named, opened) {
		return nil, errors.Join(fmt.Errorf("%s was replaced", attachments), dir.Close())
	}
	return dir, dir.Chmod(".", 0o700)
}

func (ss *sessions) receive(ctx context.Context, req events.UploadRequest, dir *os.Root, name string) error {
	_ = dir.Remove(name) // A crash may have left it.
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	sum, patience := sha256.New(), 4*time.Second
	for offset := int64(0); offset < req.Bytes; offset += events.UploadChunk {
		chunk, err := ss.chunk(ctx, req.SHA256, offset, &patience)
		if err != nil {
			return err
		} else if int64(len(chunk)) != min(events.UploadChunk, req.Bytes-offset) {
			return errors.New("its size is not the one announced")
		} else if _, err := io.MultiWriter(f, sum).Write(chunk); err != nil {
			return err
		}
	}
	if fmt.Sprintf("%x", sum.Sum(nil)) != req.SHA256 {
		return errors.New("its SHA-256 is not the one announced; it may have changed while it was sent")
	}
	return f.Sync()
}

// chunk gives a sender a moment to reconnect. A request that was lost with its
// connection is made again, each time with more patience, for the sake of slow links.
func (ss *sessions) chunk(ctx context.Context, digest string, offset int64, patience *time.Duration) ([]byte, error) {
	for heard := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, *patience)
		reply, err := ss.Client.Conn().RequestWithContext(try, ss.Client.Host().UploadSource(digest), strconv.AppendInt(nil, offset, 10))
		switch cancel(); {
		case err == nil:
			return reply.Data, nil
		case errors.Is(err, context.DeadlineExceeded) && *patience < time.Minute:
			heard, *patience = time.Now(), 4**patience
		case !errors.Is(err, nats.ErrNoResponders) || time.Since(heard) > 10*time.Second:
			return nil, errors.New("its sender is gone")
		}
	}
}

// numbered returns the nth name to try: a.png, a-2.png, a-3.png.
func numbered(name string, n int) string {
	ext := filepath.Ext(strings.TrimLeft(name, "."))
	if n == 1 {
		return name
	}
	return fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, ext), n, ext)
}

func publish(call *service.Call, dir *os.Root, name string, result *events.UploadResult) error {
	for n := 1; ; n++ {
		result.Name = numbered(name, n)
		result.Path = filepath.Join(result.Home, attachments, result.Name)
		if _, err := dir.Lstat(result.Name); err == nil {
			continue
		} else if err := call.Journal(result); err != nil {
			return err
		}
		if err := dir.Link(partial(call), result.Name); err == nil {
			return syncAttachments(result.Home)
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

// syncAttachments goes by path, so that it fails if the home has been retired meanwhile.
func syncAttachments(home string) error {
	return errors.Join(files.Sync(filepath.Join(home, attachments)), files.Sync(home))
}

// recoverUpload answers with the journalled name if the file got there, and otherwise begins again.
func (ss *sessions) recoverUpload(call *service.Call, req events.UploadRequest, state json.RawMessage) (func(context.Context) (events.UploadResult, error), error) {
	var result events.UploadResult
	err := json.Unmarshal(state, &result)
	return func(ctx context.Context) (events.UploadResult, error) {
		dir, err := openAttachments(result.Home)
		if err != nil {
			return ss.upload(ctx, call, req)
		}
		defer dir.Close()
		// Only a whole file is ever linked, and its first name goes last.
		ours, unlinked := dir.Lstat(partial(call))
		if named, err := dir.Lstat(result.Name); err != nil || named.Size() != req.Bytes || unlinked == nil && !os.SameFile(ours, named) {
			return ss.upload(ctx, call, req)
		}
		_ = dir.Remove(partial(call))
		return result, syncAttachments(result.Home)
	}, err
}
