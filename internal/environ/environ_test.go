package environ

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileGivesTheSameVariablesHoweverItWasSaved(t *testing.T) {
	const clean = "# Keys\nA=one # the first\n\nexport B='t$o #2'\n"
	file := filepath.Join(t.TempDir(), "env")
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r")} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if env, err := Env(nil).WithFile(file); err != nil || len(env) != 2 || env.Get("A") != "one" || env.Get("B") != "t$o #2" {
			t.Errorf("%q gives %q, %v", text, env, err)
		}
	}
}
