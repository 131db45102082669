package commits

import (
	"context"
	"slices"
	"time"

	"oats.example/oats/internal/git"
)

// remembered bounds the commits that a cursor keeps for telling repeats.
const remembered = 2000

// cursor is how far a tree's HEAD log has been read.
type cursor struct {
	// Nonce tells this tree from a later one in the same place.
	Nonce string `json:"nonce"`
	// Stamp is that of the log when it was last read, and Last its newest entry then.
	Stamp string   `json:"stamp"`
	Last  git.Move `json:"last"`
	// Seen holds the commits announced, oldest first.
	Seen []string `json:"seen,omitempty"`
	// Announcing is set while commits are being announced, to when that began.
	Announcing time.Time `json:"announcing,omitzero"`
}

// unread returns the entries after c.Last, newest first.
func (c *cursor) unread(ctx context.Context, g git.Git, tree git.Tree) ([]git.Move, error) {
	for _, limit := range []int{32, -1} {
		moves, err := g.Moves(ctx, tree, limit)
		if i := slices.Index(moves, c.Last); i >= 0 || err != nil {
			return moves[:max(i, 0)], err
		}
		if len(moves) != limit {
			// git gc has expired the entry, or there never was one.
			return slices.DeleteFunc(moves, func(m git.Move) bool { return m.At < c.Last.At }), nil
		}
	}
	return nil, nil
}

func (c *cursor) remember(commit string) {
	c.Seen = append(c.Seen[max(0, len(c.Seen)+1-remembered):], commit)
}
