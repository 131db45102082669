package test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"oats.example/oats/internal/sandbox"
)

// TestScripts runs the journeys in testdata/script. Each has a sandbox in
// $WORK, where a stub that waits stands in for pi unless the script brings its
// own bin/pi. A file that starts with #! is executable. Beyond testscript's
// own commands there are:
//
//	oats ARG...            run oats
//	repo DIR               make DIR a git repository, and commit what is in it
//	json PATH REGEXP       match all of a value in the last JSON output; a.0.b is a path, a.len a length, ~ a dot in a key
//	keep NAME PATH         set $NAME to such a value
//	until REGEXP CMD...    run CMD again and again until its output matches
//	need PROGRAM...        put optional programs on the PATH, or skip
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", Setup: setUpScript,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"oats": oatsCommand, "repo": repoCommand, "json": jsonCommand, "keep": keepCommand, "until": untilCommand, "need": needCommand,
		},
	})
}

func setUpScript(env *testscript.Env) error {
	err := filepath.WalkDir(env.WorkDir, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.HasPrefix(string(text), "#!") {
			return os.Chmod(path, 0o755)
		}
		return err
	})
	if err != nil {
		return err
	}
	box, finish, err := open(env.WorkDir)
	if err != nil {
		return err
	}
	env.Vars = append(box.Env, "WORK="+box.Dir, "$=$")
	env.Values["box"], env.Values["t"] = box, env.T()
	env.Defer(func() {
		if err := finish(); err != nil {
			env.T().Fatal(err)
		}
	})
	return nil
}

func boxOf(ts *testscript.TestScript) *sandbox.Sandbox { return ts.Value("box").(*sandbox.Sandbox) }

func oatsCommand(ts *testscript.TestScript, negated bool, args []string) {
	if err := ts.Exec("oats", args...); (err != nil) != negated {
		ts.Fatalf("oats ended with %v", err)
	}
}

func repoCommand(ts *testscript.TestScript, _ bool, args []string) {
	_, err := boxOf(ts).Repo(ts.MkAbs(args[0]), 1)
	ts.Check(err)
}

// lookUp returns a string as it is, any other value as JSON, and "absent" for none.
func lookUp(ts *testscript.TestScript, path string) string {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(path, ".") {
		found := false
		switch holder := value.(type) {
		case map[string]any:
			value, found = holder[strings.ReplaceAll(key, "~", ".")]
		case []any:
			if i, err := strconv.Atoi(key); key == "len" {
				value, found = len(holder), true
			} else if found = err == nil && i < len(holder); found {
				value = holder[i]
			}
		}
		if !found {
			return "absent"
		}
	}
	if text, ok := value.(string); ok {
		return text
	}
	raw, err := json.Marshal(value)
	ts.Check(err)
	return string(raw)
}

func jsonCommand(ts *testscript.TestScript, negated bool, args []string) {
	if got := lookUp(ts, args[0]); regexp.MustCompile(fmt.Sprintf(`(?s)^(%s)$`, args[1])).MatchString(got) == negated {
		ts.Fatalf("%s is %s", args[0], got)
	}
}

func keepCommand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], lookUp(ts, args[1]))
}

func untilCommand(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile("(?m)" + args[0])
	var out string
	matches := func() bool {
		out, _ = boxOf(ts).Run(ts.MkAbs("."), args[1], args[2:]...)
		return want.MatchString(out)
	}
	if !eventually(matches) {
		ts.Fatalf("gave up waiting; the last output was:\n%s", out)
	}
	_, _ = fmt.Fprintln(ts.Stdout(), out)
}

func needCommand(ts *testscript.TestScript, _ bool, args []string) {
	if !boxOf(ts).Offer(args...) {
		ts.Value("t").(testscript.T).Skip("missing optional program: " + strings.Join(args, ", "))
	}
}
