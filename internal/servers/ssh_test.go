package servers

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTheServersShellGetsEveryWordAsItIs(t *testing.T) {
	home := t.TempDir()
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab '\"\\$`~*?;&|(){}#!=é")), 1, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		dir, args := word.Draw(t, "dir"), rapid.SliceOfN(word, 1, 3).Draw(t, "args")
		program := filepath.Join(home, dir, "oats")
		_ = os.Mkdir(filepath.Dir(program), 0o700) // It may have been drawn before.
		_ = os.Symlink("/bin/sh", program)
		target := Target{SSHHost: "h", Workspace: "/", OatsPath: "~/" + dir + "/oats", Path: "/" + dir + ":~/" + dir}
		cmd := exec.Command("/bin/sh", "-c", target.command(append([]string{"-c", `printf '%s\n' "$PATH" "$@"`, "sh"}, args...)...))
		cmd.Env = []string{"HOME=" + home, "PATH=/bin"}
		out, err := cmd.Output()
		want := slices.Concat([]string{"/" + dir + ":" + filepath.Dir(program) + ":/bin"}, args, []string{""})
		if err != nil || target.check() != nil || string(out) != strings.Join(want, "\n") {
			t.Fatalf("%v printed %q: %v", cmd.Args, out, err)
		}
	})
}

func TestTheGreetingIsFoundAfterAnyNoise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := strings.Repeat(rapid.String().Draw(t, "noise"), rapid.IntRange(0, 300).Draw(t, "times"))
		password := strings.Repeat("p", rapid.IntRange(1, 9000).Draw(t, "length"))
		after := rapid.String().Draw(t, "after")
		l := &link{Reader: bufio.NewReader(strings.NewReader(noise + "\n" + greetingMark + `{"password":"` + password + "\"}\n" + after))}
		g, err := readGreeting(l)
		if rest, _ := io.ReadAll(l); err != nil || g.Password != password || string(rest) != after {
			t.Fatalf("%v, and %q is left", err, rest)
		}
	})
}
