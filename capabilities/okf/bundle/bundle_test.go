package bundle

import (
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"
)

func check(t rapid.TB, texts map[string]string, dress func(string) string) Report {
	bundle := fstest.MapFS{}
	for name, text := range texts {
		bundle[name] = &fstest.MapFile{Data: []byte(dress(text))}
	}
	report, err := Validate(bundle, true)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestEachRuleNamesItsFile(t *testing.T) {
	const matter = "---\ntype: Lesson\ntitle: T\ndescription: D\n---\n"
	report := check(t, map[string]string{
		"index.md":     "[a](a.md#top) [b](/sub/b.md) [dir](sub) [web](https://example.test/x.md) [x](bad.md) [y](open.md) `[code](no.md)`",
		"a.md":         matter + "[gone](gone.md) [image](a.png)",
		"sub/b.md":     "---\ntype: ''\ntitle: T\n---\n[up](../a.md)",
		"sub/index.md": "---\nowner: me\n---\n",
		"log.md":       "---\ntype: Log\n---\n[gone](gone.md)",
		"bad.md":       "---\nnot a key\n---\n",
		"open.md":      "---\ntype: Lesson\n",
		"orphan.md":    matter,
		".hidden/x.md": "",
	}, strings.Clone)
	want := Report{Concepts: 5, Errors: []string{
		"bad.md: line 2 of its front matter is not `key: value`", "log.md: a reserved file must have no type",
		"open.md: its front matter has no closing ---", "sub/b.md: has no type",
	}, Warnings: []string{
		"a.md: links to gone.md, which is not in the bundle", "a.md: links to a.png, which is neither a .md file nor a directory",
		"sub/b.md: has no description", "sub/index.md: only the root index.md has front matter", "orphan.md: no index.md links to it",
	}}
	if !reflect.DeepEqual(report, want) {
		t.Fatal(report)
	}
}

func lines() *rapid.Generator[string] {
	line := rapid.SampledFrom([]string{"---", "type: Lesson", "type:", "title: a: b", "  more", "# note", "", "words", "[a](a.md)", "[up](../x)", "## 2020-01-01", "* **Fix**: x"})
	return rapid.Map(rapid.SliceOfN(line, 0, 8), func(all []string) string { return strings.Join(all, "\n") })
}

func TestLineEndsAndAByteOrderMarkChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.MapOf(rapid.SampledFrom([]string{"a.md", "index.md", "log.md", "d/b.md", "d/index.md"}), lines()).Draw(t, "texts")
		dressed := check(t, texts, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") })
		if clean := check(t, texts, strings.Clone); !reflect.DeepEqual(clean, dressed) {
			t.Fatalf("%v\n%v", clean, dressed)
		}
	})
}

func TestALogHasEachDayOnceAndTheNewestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, now, days := "# Log\n", time.Unix(0, 0).UTC(), map[string]bool{}
		for i, text := range rapid.SliceOfN(lines(), 1, 6).Draw(t, "entries") {
			now = now.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "hours")) * time.Hour)
			log, days[now.Format(time.DateOnly)] = WithEntry(log, "Update", text, now), true
			if !strings.HasPrefix(log, "# Log\n\n## "+now.Format(time.DateOnly)+"\n\n* **Update**") || strings.Count(log, "\n## ") != len(days) || strings.Count(log, "\n* ") != i+1 {
				t.Fatal(log)
			}
		}
	})
}
