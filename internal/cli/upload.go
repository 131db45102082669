package cli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) uploadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "upload INSTANCE --file FILE", Short: "Copy a file into an instance's home, and print its path there",
		Example: "  oats session upload dev-login --file screenshot.png",
	}
	file := cmd.Flags().String("file", "", "the `file` to copy, of at most 64 MiB")
	name := cmd.Flags().String("name", "", "store it under this `name` (default its own)")
	return a.onInstance(cmd, func(ctx context.Context, t events.Target) error {
		if *file == "" {
			return usageError(cmd, "upload needs --file")
		}
		source, _ := filepath.Abs(*file) // Without a current directory, choosing the instance has failed.
		info, err := os.Stat(source)
		if err == nil && !info.Mode().IsRegular() {
			return events.Errorf(events.CodeBadArgs, "%s is not a regular file", source).WithRemedy("`oats session receive` reads from a pipe")
		}
		f, err := os.Open(source)
		if err != nil || info == nil {
			return events.Errorf(events.CodeBadArgs, "cannot read --file: %v", err).WithRemedy("check the path")
		}
		defer f.Close()
		return a.upload(ctx, events.UploadRequest{Target: t, Name: cmp.Or(*name, filepath.Base(source))}, io.NewSectionReader(f, 0, info.Size()), source)
	})
}

func (a *app) receiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "receive INSTANCE --name NAME", Short: "Store standard input in an instance's home, and print its path there",
		Example: "  git diff | oats session receive reviewer-1 --name change.diff",
	}
	name := cmd.Flags().String("name", "", "the file's `name`")
	return a.onInstance(cmd, func(ctx context.Context, t events.Target) error {
		if *name == "" {
			return usageError(cmd, "receive needs --name")
		}
		// A pipe's size shows only at its end, and nothing may be written before it is known.
		content, err := io.ReadAll(io.LimitReader(a.Stdin, events.MaxUpload+1))
		if err != nil {
			return events.Errorf(events.CodeUploadFailed, "cannot read standard input: %v", err).WithRemedy("redirect it from a file or a pipe")
		}
		return a.upload(ctx, events.UploadRequest{Target: t, Name: *name}, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), "")
	})
}

type uploaded struct {
	events.UploadResult
	Source string `json:"source,omitempty"`
}

func (a *app) upload(ctx context.Context, req events.UploadRequest, content *io.SectionReader, source string) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	withdraw, err := c.Offer(&req, content)
	if err != nil {
		return events.Classify(err, events.CodeUploadFailed)
	}
	defer withdraw()
	result, err := do(ctx, a, events.Upload, req)
	return report(a, func(r uploaded) { a.out.line("%s", r.Path) })(uploaded{result, source}, err)
}
