package git

import (
	"context"
	"strings"
)

// Tip returns the commit that a branch is at, or "" if there is no such branch.
func (g Git) Tip(ctx context.Context, branch string) (string, error) {
	out, err := g.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+branch)
	for _, line := range Fields(out, '\n') {
		if commit, found := strings.CutSuffix(line, " refs/heads/"+branch); found {
			return commit, err
		}
	}
	return "", err
}
