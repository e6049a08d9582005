package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		"用户 é\uFFFD 👩\u200d🔬":       "用户 é\uFFFD 👩\u200d🔬",
		"a\x1b[2J\r\n\t\x7f\u009bz": `a\x1b[2J\r\n\t\x7f\u009bz`,
		"\x9b\xffa\u202e":           `\x9b\xffa\u202e`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
	if got := SafeLines("a\n\tb\r"); got != "a\n\tb\\r" {
		t.Errorf("SafeLines gave %q", got)
	}
}

func TestJSONKeepsEveryCharacterAndShowsNoControl(t *testing.T) {
	var text strings.Builder
	for r := range rune(0x3000) {
		text.WriteRune(r)
	}
	data, err := JSON(text.String())
	if err != nil || bytes.ContainsFunc(data, drivesTerminal) {
		t.Fatalf("got %q, %v", data, err)
	}
	if back, err := events.ParseValue(data); back != text.String() {
		t.Fatalf("it reads back as %q, %v", back, err)
	}
}

func TestAShellReadsBackWhatIsQuoted(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("there is no bash")
	}
	for _, text := range []string{"t1", "", "it's", "a b", "*", "~", "$HOME `id` !!", "用户", "a\n'\\\x1b1", "#x", "=x"} {
		quoted := ShellQuote(text)
		if got, err := exec.Command(bash, "-c", "printf '[%s]' "+quoted).Output(); string(got) != "["+text+"]" || Safe(quoted) != quoted {
			t.Errorf("%q quoted as %s reads as %q, %v", text, quoted, got, err)
		}
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{"512": 512, "10GB": 10 << 30, "1.5 mib": 3 << 19, "2k": 2048, "-1": -1, "lots": -1, "99999999TB": -1} {
		got := byteSize(-1)
		if err := got.Set(text); got != want || (err != nil) != (want < 0) {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
}

func TestReadJSONSaysWhereAndWhy(t *testing.T) {
	for text, want := range map[string]string{
		"{\r\n \"é\": tru }":      "--v:2:10: not JSON",
		`{"a": 1, "a": 2}`:        `--v:1:10: not JSON: the key "a" is given twice`,
		`{"a": [1`:                "ends too soon",
		`{'a': 1}`:                "double quotes",
		`{a: 1}`:                  "if the shell took",
		`{"a": True}`:             "write true",
		`{"a": 1,}`:               "remove the comma",
		`[NaN]`:                   "only finite numbers",
		`2030-01-31`:              "a text needs double quotes",
		`None`:                    "write true, false or null",
		`{} // none`:              "no comments",
		`"\ud800"`:                "--v:1:2: not JSON",
		"1e999":                   "beyond a 64-bit float",
		"text_test.go":            "write @text_test.go",
		" \n":                     "it is empty",
		"\"a\xffb\"":              "--v:1:3: the text is not valid UTF-8",
		"\xff\xfe1\x00\x00\xd8":   "--v:1:2: the text is not valid UTF-16",
		"\xff\xfe1\x002":          "not valid UTF-16",
		strings.Repeat("[", 5000): "nest deeper",
	} {
		app := New(&cobra.Command{})
		app.Stdin = strings.NewReader(text)
		if _, err := app.ReadJSON(t.Context(), "--v", "-"); Status(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", text, err, want)
		}
		if _, err := app.ReadJSON(t.Context(), "--w", "-"); Status(err) != 2 || !strings.Contains(err.Error(), "--v and --w both") {
			t.Errorf("a second read of standard input gave %v", err)
		}
	}
}

func TestProgressStaysBelowNotesAndLeavesNoTrace(t *testing.T) {
	var screen bytes.Buffer
	app := New(&cobra.Command{})
	app.SetStderr(&screen)
	app.console.width = func() int { return 10 }
	stop := app.Progress(func() string { return "\n用户用户" })
	natstest.Eventually(t, "the line", func() bool {
		app.console.mutex.Lock()
		defer app.console.mutex.Unlock()
		return screen.Len() > 0
	})
	app.Notef("note")
	stop()
	const line, erase = `\n用户`, "\r        \r" // two more, for a ^C
	if want := line + erase + "note\n" + line + erase; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}

func TestAReadOfSilentInputEndsWithTheCommand(t *testing.T) {
	silent, open := io.Pipe()
	defer open.Close()
	ctx, cancel := context.WithCancel(t.Context())
	app := New(&cobra.Command{})
	app.Root.SetContext(ctx)
	app.Stdin = silent
	input, err := app.OpenInput("FILE", "-")
	if err != nil {
		t.Fatal(err)
	}
	cancel()
	if _, err := io.ReadAll(input); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
