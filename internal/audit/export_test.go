package audit_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

func wantSameEvents(t *testing.T, got, want []events.Event) {
	t.Helper()
	if !slices.EqualFunc(got, want,
		func(a, b events.Event) bool { return a.Write == b.Write && slices.Equal(a.Data, b.Data) }) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func TestAnExportKeepsEveryByteThatAWorkerSent(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Remote, "t\u009b", `{}`)
	w.Publish("t\u009b", "", "\xff\x00", " {} ", "{}\n", "\x1b[2J", "{\"a\":\"\u009b\u202e\"}", `{"a":1,"a":2}`,
		`{"a":"\ud800"}`, "null",
		`{"a":`+strings.Repeat("[", 20000)+strings.Repeat("]", 20000)+"}",
		`{ "ticket" :	"`+w.Ticket("t\u009b")+`", "update": {"n": 1E0}, "note": "\u00e9 é" }`)
	w.Resume("t\u009b")
	text := w.Export("t\u009b")
	wantMentions(t, text, `"update": {"n": 1E0}`)
	if strings.ContainsFunc(text, audit.DrivesTerminal) {
		t.Fatalf("the export could drive a terminal: %q", text)
	}
	file := must(readFile(text))(t)
	check(t, file.Check(t.Context()))
	wantSameEvents(t, all(t, file.Read(t.Context(), events.KeyOf("t\u009b"), streams.Query{})), w.Stored("t\u009b"))
	all(t, views.New(file).Events(t.Context(), views.EventQuery{}))
	for _, e := range all(t, w.Events(t.Context(), views.EventQuery{})) {
		object(t, encoded(t, e))
	}
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestAFileReadsAsTheStoreDoesHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Run(logtest.Nested, "用户 1", `{}`)
	w.Resume("用户 1", "好 🙂")
	answers := func(log *views.Log) string {
		ctx := t.Context()
		steps := all(t, log.History(ctx, "用户 1"))
		return encoded(t,
			[]any{steps, all(t, log.History(ctx, steps[1].Children[0])), logtest.Result(t, log.Source(), "用户 1"),
				must(log.Blame(ctx, "用户 1", "verdict"))(t), must(audit.Verify(ctx, log.Source(),
					audit.VerifyRequest{}))(t), len(all(t, log.Threads(ctx, views.Filter{})))})
	}
	text, want := w.Export("用户 1"), answers(w.Log)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	var respaced strings.Builder
	for line := range strings.Lines(text) {
		value := jsontext.Value(line)
		check(t, value.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)))
		respaced.WriteString(strings.ReplaceAll(string(value), "好", `\u597d`) + "\n")
	}
	for name, saved := range map[string]string{
		"as it is": text, "no last newline": strings.TrimSpace(text), "blank lines": "\n" + text + "\n\n", "BOM and CRLF": "\uFEFF" + crlf,
		"UTF-16": asUTF16("\uFEFF"+crlf, binary.LittleEndian), "UTF-16BE": asUTF16("\uFEFF"+text, binary.BigEndian),
		"respaced": respaced.String(),
	} {
		file := must(readFile(saved))(t)
		if got := answers(views.New(file)); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", name, got, want)
		}
		var again strings.Builder
		if must(audit.Export(t.Context(), views.New(file), file, &again, file.Thread()))(t); again.String() != text {
			t.Errorf("%s: an export of the export differs", name)
		}
	}
}

// The lines of an export of report are: 1 header, 2 thread, 3 definition, 4 step 0,
// 5 and 6 writes, 7 step 1, 8 a write, 9 step 2, 10 trailer.
func exportedLines(t *testing.T) []string {
	w := logtest.New(t)
	w.Report("t")
	return slices.Insert(slices.Collect(strings.Lines(w.Export("t"))), 0, "")
}

func withLine(lines []string, at int, old, with string) string {
	lines = slices.Clone(lines)
	lines[at] = strings.Replace(lines[at], old, with, 1)
	return strings.Join(lines, "")
}

func TestAnUnreadableFileGetsItsLineNumber(t *testing.T) {
	t.Parallel()
	lines := exportedLines(t)
	whole := strings.Join(lines, "")
	for text, want := range map[string][]string{
		"":                                   {"t.jsonl:1:", "empty"},
		"name: report\n":                     {"t.jsonl:1:", "not the first line"},
		withLine(lines, 1, `"v":1`, `"v":3`): {"t.jsonl:1:", "upgrade"},
		withLine(lines, 8, "{", "<"):         {"t.jsonl:8:", `"t" after step 1`},
		withLine(lines, 8, "ok:a", "\xff"):   {"t.jsonl:8:"},
		withLine(lines, 2, lines[2], ""):     {"t.jsonl:3:", "names its thread"},
		strings.Join(lines[:8], ""):          {"t.jsonl:7:", "cut short"},
		whole[:len(whole)-9]:                 {"t.jsonl:10:"},
		whole + whole:                        {"t.jsonl:11:", "one export"},
	} {
		_, err := readFile(text)
		wantError(t, err, want...)
	}
}

func TestVerifyOfAnEditedFileNamesThreadStepAndLine(t *testing.T) {
	t.Parallel()
	lines := exportedLines(t)
	swapped := slices.Clone(lines)
	swapped[8], swapped[9] = swapped[9], swapped[8]
	for text, want := range map[string]struct {
		step  int
		words []string
	}{
		withLine(lines, 8, "ok:a", "ok:x"): {2,
			[]string{"line 8", "edited", `"aggregate"`}},
		withLine(lines, 7, `"thread":`, `"actor":"mallory","thread":`): {1, []string{"line 7", "edited"}},
		withLine(lines, 9, `"thread":`, `"actor":"mallory","thread":`): {2, []string{"line 9", "edited"}},
		withLine(lines, 3, "ok:", "no:"):                               {0, []string{"definition", "edited"}},
		withLine(lines, 3, lines[3], ""):                               {0, []string{"definition", "not found"}},
		withLine(lines, 5, lines[5], ""):                               {1, []string{"line 6", "missing"}},
		withLine(lines, 9, lines[9], ""): {1,
			[]string{"6 events were exported", "has 5"}},
		withLine(lines, 5, "\n", "\n"+lines[5]):      {2, []string{"has 7"}},
		strings.Join(swapped, ""):                    {2, []string{"out of order"}},
		lines[1] + lines[10]:                         {-1, []string{"missing from the file"}},
		lines[1] + lines[2] + `{"type": "end"}`:      {-1, []string{"last record"}},
		withLine(lines, 10, `"head":"`, `"head":"0`): {2, []string{"last record"}},
	} {
		file := must(readFile(text))(t)
		wantFault(t, must(audit.Verify(t.Context(), file, audit.VerifyRequest{}))(t), "t", want.step, want.words...)
		wantError(t, file.Check(t.Context()), "t.jsonl is damaged", `thread "t"`)
	}
}
