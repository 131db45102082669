package timeline

import (
	"fmt"
	"strings"
)

// Headline returns the start of a text's first line.
func Headline(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return fmt.Sprintf("%.120s", strings.TrimSpace(line))
}

// Summary returns the headline that an event or a name may show. Masking comes first, so that the cut leaves no start of a secret of env.
func Summary(text string, env []string) string { return Headline(Secrets(env).Text(text)) }
