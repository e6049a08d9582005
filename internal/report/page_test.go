package report

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/views"
)

// pageOf has a text wherever a user could put one, and a value wherever they could put that.
func pageOf(t *testing.T, text string, v any) string {
	t.Helper()
	object := map[string]any{text: v, "zone": "4711"}
	known := events.Credentials{Grade: events.Grade(text), Groups: []string{text}}
	rules := &events.Approval{Group: text, Not: []string{text}, Need: 1}
	question := fold.Question{Interrupt: events.Interrupt{Node: text, Value: object, Approval: rules}}
	failure := &events.Error{Message: text}
	answer := events.Answer{Actor: text, Reason: text, Value: object, Credentials: known}
	told := &audit.Case{
		Thread: text, Graph: text, Notes: []string{text}, Deletion: &events.Header{Actor: text},
		Result: &events.Result{
			Checkpoint: events.Checkpoint{Values: object}, Error: failure, Waiting: []events.Wait{{Node: text}},
		},
	}
	for _, entry := range []views.Entry{
		{
			Decision: &fold.Decision{Kind: fold.DecidedUpdate, Actor: text, Reason: text, Text: text},
			Input:    object, Changes: []views.Change{{Path: text, To: events.Some(v)}},
		},
		{Decision: &fold.Decision{Kind: fold.DecidedSignal, Text: text, Value: events.Some(v)}},
		{Asked: &question},
		{Answer: &fold.Answer{Question: question, Answer: answer}},
		{Work: &views.Work{Nodes: []views.Tally{{Node: text}}, Undoes: text, Error: failure}},
	} {
		told.Entries = append(told.Entries, audit.CaseEntry{Entry: entry, Subgraph: text})
	}
	faults := []audit.Finding{{Cause: text}}
	trail := &ledger.Trail{Decisions: []ledger.TrailEntry{{Decision: ledger.Decision{Node: text, Actor: text}, Reason: text}}}
	scope := Scope{File: text}
	scope.Selection.Graph = text
	page := logtest.Must(New(scope))(t)
	defer page.Close()
	for _, c := range []*audit.Case{told, {Thread: text, Faults: faults}, {Thread: text, Trail: trail}} {
		logtest.Check(t, page.Add(c))
	}
	var out strings.Builder
	sealed := &audit.LedgerReport{Key: text, Checkpoint: &ledger.Checkpoint{Origin: text}}
	logtest.Check(t, page.Write(&out, &audit.Report{Faults: faults, Ledger: sealed}))
	return out.String()
}

func TestMarkupAddsNoTag(t *testing.T) {
	tags := func(text string) string {
		return strings.Join(regexp.MustCompile(`<[^>]*>`).FindAllString(pageOf(t, text, text), -1), "")
	}
	got := tags(`"'></bdi></style><script>alert(1)</script><img src=x onerror=alert(1)><!--{{.}}`)
	if got != tags("plain") || strings.Contains(got, "<script") {
		t.Errorf("the tags are %s", got)
	}
}

func TestHiddenCharactersAreSpeltOut(t *testing.T) {
	const text = "a\u202eb\u2066c\u200fd\x1b[2Je\x00f\u009bg\u2028h\u200bi\rj\U000e0041 مرحبا"
	page := pageOf(t, text+"\xff", []any{text, []any{[]any{[]any{[]any{text}}}}})
	hidden := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
	if at := strings.IndexFunc(page, hidden); at >= 0 {
		t.Errorf("the page has %q", page[at:at+20])
	}
	logtest.WantMentions(t, page, `a<span class="code">U&#43;202E</span>b`, "مرحبا")
}

func TestALongValueIsCutAndSaysSo(t *testing.T) {
	many, deep := make([]any, 100_000), any("bottom")
	for range 1000 {
		deep = []any{deep, strings.Repeat("x", 1000)}
	}
	for _, v := range []any{strings.Repeat("好", 1<<20), many, deep} {
		page := pageOf(t, "name", v)
		if len(page) > 500<<10 || strings.Contains(page, "\uFFFD") {
			t.Errorf("the page has %d bytes, or a broken character", len(page))
		}
		logtest.WantMentions(t, page, "Cut short: ", "4711")
	}
}
