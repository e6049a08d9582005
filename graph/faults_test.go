package graph

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

// A file in testdata/faults holds graphs separated by "=====". A line that
// causes a fault ends in "### at WORD: TEXT": the fault stands at the line's
// first WORD, and its message holds TEXT, or for a warning "warning: TEXT".
type faultCase struct {
	name, file, text string
	want             []Fault
}

func faultCases(t testing.TB) (cases []faultCase) {
	files, _ := filepath.Glob("testdata/faults/*.txt")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		start := 1
		for chunk := range strings.SplitSeq(string(contentOf(t, file)), "=====\n") {
			c := faultCase{name: fmt.Sprintf("%s:%d", filepath.Base(file), start), file: file}
			lines := strings.Split(chunk, "\n")
			for i, line := range lines {
				parts := strings.Split(line, " ### at ")
				lines[i] = parts[0]
				for _, note := range parts[1:] {
					word, text, _ := strings.Cut(note[1:], ": ")
					before, _, _ := strings.Cut(parts[0], note[:1]+word)
					c.want = append(c.want, Fault{File: file, Line: i + 1, Column: utf8.RuneCountInString(before) + 1, Message: text})
				}
			}
			c.text, start = strings.Join(lines, "\n"), start+len(lines)
			cases = append(cases, c)
		}
	}
	return cases
}

func contentOf(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return []byte(strings.ReplaceAll(string(data), "\r\n", "\n")) // as Git may check it out
}

func TestFaultsAndWarningsStandWhereTheyAreCaused(t *testing.T) {
	for _, c := range faultCases(t) {
		t.Run(c.name, func(t *testing.T) {
			for encoding, encode := range encodings {
				g, err := Parse(c.file, encode(c.text))
				got, _ := errors.AsType[Faults](err)
				if err == nil {
					got = g.Warnings
				}
				if problem := compareFaults(got, c.want, err == nil); problem != "" {
					t.Fatalf("in %s: %s; all:\n%v", encoding, problem, got)
				}
			}
		})
	}
}

func compareFaults(got, want Faults, areWarnings bool) string {
	for i, w := range want {
		text, isWarning := strings.CutPrefix(w.Message, "warning: ")
		if i >= len(got) {
			return fmt.Sprint("missing ", w)
		}
		w.Message = got[i].Message
		if got[i] != w || !strings.Contains(w.Message, text) || isWarning != areWarnings {
			return fmt.Sprintf("got %v\nwant %v", got[i], want[i])
		}
	}
	if len(got) > len(want) {
		return fmt.Sprint("unexpected ", got[len(want)])
	}
	return ""
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %.600v\nwant one that holds %q", err, part)
		}
	}
}

func TestFilesThatAreNotWellFormed(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for _, c := range []struct{ file, text, want string }{
		{"g.yaml", "name: g\ndescription: caf\xe9\n", "g.yaml:2:17: the file is not valid UTF-8 text here; save it as UTF-8"},
		{"g.yaml", "\xff\xfen\x00\n\x00\x00\xd8a\x00", "g.yaml:2:1: the file is not valid UTF-16"},
		{"g.yaml", "name: g\ndescription: \x1b[31m", "g.yaml:2:14: YAML does not allow the character U+001B"},
		{"g.yaml", "name:\u00a0g\nnodes: {}", "g.yaml:1:6: here is a no-break space (U+00A0)"},
		{"g.yaml", "", "g.yaml:1:1: the file is empty"},
		{"g.yaml", laughs, "with its aliases expanded, the graph is larger than the limit of 4 MiB"},
		{"g.yaml", strings.Repeat("#", maxBytes+1), "g.yaml: the file is larger than the limit of 4 MiB"},
		{"g.yaml", "a: " + nested(200), "g.yaml:1:203: lists and objects nest deeper than the limit of 200"},
		{"g.yaml", "a: " + nested(20_000), "nest deeper than the limit of 200"},
		{"g.json", `{"a": ` + nested(200) + "}", "g.json:1:206: lists and objects nest deeper than the limit of 200"},
		{"g.json", "{\"name\": \"名\",\n}", "g.json:1:13: invalid JSON"},
		{"g.json", "{\"a\": [1,\n]}", "remove the comma"},
		{"g.json", "{\n  // note\n}", "g.json:2:3: invalid JSON"},
		{"g.json", "// note\n{\n\t}", "JSON has no comments"},
		{"g.json", " \n", "the file is empty"},
		{"g.json", `{"name": "g"`, "a bracket or a quote is not closed"},
		{"g.json", `{"name": "\ud83d"}`, "g.json:1:11: invalid JSON"},
		{"g.json", "{}\n{}", "g.json:2:1: text follows the end of the graph"},
		{"g\x1b.yaml", `"\e[2J": 1`, `g\x1b.yaml:1:1: unknown key "\x1b[2J"`},
	} {
		_, err := Parse(c.file, []byte(c.text))
		wantError(t, err, c.want)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range faultCases(f) {
		f.Add([]byte(c.text))
	}
	for _, file := range validFiles(f) {
		f.Add(contentOf(f, file))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := Parse("testdata/valid/fuzz.yaml", data)
		if err != nil {
			if faults, _ := errors.AsType[Faults](err); len(faults) == 0 {
				t.Fatalf("the error is not Faults: %v", err)
			}
			return
		}
		checkRoundTrip(t, g)
	})
}

func TestPythonHabitsAreNamed(t *testing.T) {
	_, err := Parse("g.yaml", []byte(`{name: g, recursion_limit: 5, state: {a: {type: str}, b: {reducer: operator.add}},
  nodes: {n: {script: None}}, edges: [{from: START, to: n}]}`))
	for _, want := range []string{`"recursion_limit"; use max_steps`, `"str"; use string`, `"operator.add"; use append or sum`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s in %v", want, err)
		}
	}
	g := parse(t, "name: g\nedges: [{from: START, to: n}]\nnodes:\n  n:\n    script: |\n      def n(state):\n        return {}\n")
	if got := g.Warnings.Error(); !strings.Contains(got, `:6:7: node "n": script: n is defined and never called`) {
		t.Errorf("the warnings are %q", got)
	}
}
