package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"oats.example/oats/internal/files"
)

// Move is an entry of a tree's HEAD log.
type Move struct {
	Commit string `json:"commit"`
	// At is in seconds since 1970.
	At int64 `json:"at"`
	// Reason is git's own note, such as "commit: Add the parser".
	Reason  string `json:"reason"`
	Summary string `json:"summary"`
}

// MakesCommit reports whether HEAD moved because someone made a commit, rather
// than because a checkout, reset, pull or rebase brought one.
func (m Move) MakesCommit() bool {
	action, detail, _ := strings.Cut(m.Reason, ": ")
	switch verb, _, _ := strings.Cut(action, " "); verb {
	case "commit", "revert", "am":
		return action != "am --abort"
	case "cherry-pick":
		return detail != "fast-forward"
	case "merge":
		return strings.HasPrefix(detail, "Merge made by")
	}
	return false
}

// Moves returns the newest entries of a tree's HEAD log, newest first. A limit of -1 means all.
func (g Git) Moves(ctx context.Context, tree Tree, limit int) ([]Move, error) {
	out, err := g.On(tree.GitDir, "").Run(ctx, "log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H%x00%gd%x00%gs%x00%s",
		"--max-count="+strconv.Itoa(limit), "--ignore-missing", "HEAD", "--")
	var moves []Move
	for _, line := range Fields(strings.ToValidUTF8(out, "?"), '\n') {
		if parts := strings.Split(line, "\x00"); len(parts) == 4 {
			at, _ := strconv.ParseInt(strings.Trim(parts[1], "HEAD@{}"), 10, 64)
			moves = append(moves, Move{Commit: parts[0], At: at, Reason: parts[2], Summary: parts[3]})
		}
	}
	return moves, err
}

// HeadLog returns the file that changes whenever the tree's HEAD moves.
func (t Tree) HeadLog() string {
	if t.Reftable() {
		return filepath.Join(t.GitDir, "reftable", "tables.list")
	}
	return filepath.Join(t.GitDir, "logs", "HEAD")
}

// Reftable reports whether the repository keeps its refs in tables, not in files.
func (t Tree) Reftable() bool { return files.IsDir(filepath.Join(t.Common, "reftable")) }

// KeepHeadLog makes sure that the log exists. Git adds to one that does, even where logs are switched off.
func (t Tree) KeepHeadLog() error {
	log := t.HeadLog()
	if files.Exists(log) || t.Reftable() {
		return nil
	}
	if err := os.Mkdir(filepath.Dir(log), 0o777); err != nil && !os.IsExist(err) {
		return err
	}
	f, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return f.Close()
}

// HeadLogEmpty reports whether there is nothing to read in the log.
func (t Tree) HeadLogEmpty() bool {
	info, err := os.Stat(t.HeadLog())
	return err != nil || info.Size() == 0
}

// HeadStamp differs after HEAD has moved. Without a log it is "". It starts no process.
func (t Tree) HeadStamp() string {
	info, err := os.Stat(t.HeadLog())
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), files.Identity(info))
}
