package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
)

func TestWrongCallsExitWithTwoAndSayWhy(t *testing.T) {
	for line, want := range map[string]string{
		"history":                          "THREAD is missing",
		"state t --step 1 --at 2030-01-31": "give one of them",
		"state t --at yesterday":           "want a time",
		"diff t 1":                         "STEP is missing",
		"diff t 1 two":                     `not "two"`,
		"follow --after 7 --once":          "is not a cursor",
		"fork t --step 1":                  "--to is missing",
		"fork t --step 1 --to=":            "--to: a thread ID",
		"rewind t":                         "--step is missing",
		"rewind t --step 1 --file x":       "--file",
		"threads --status asleep":          "interrupted",
		"threads --idle soon":              "--idle",
		"verify --against absent.json":     "absent.json",
		"verify --against -":               "threads --json",
		"verify ":                          "THREAD is empty",
		"export":                           "THREAD is missing",
		"export t --graph g":               "not both",
		"export --graph=":                  "--graph is empty",
		"export --since soon":              "want a time",
		"report --since 2d --out x":        "want a time",
		"report --since 2030-01-02 --until 2030-01-01": "must end after it begins",
		"report t --json":                      "--out FILE",
		"report t --key main.go --out main.go": "that the report reads",
		"try absent.yaml":                      "absent.yaml",
	} {
		r := newReplay()
		var stdout, stderr bytes.Buffer
		r.Stdin, r.Stdout = strings.NewReader("{}"), &stdout
		r.SetStderr(&stderr)
		status := r.Run(t.Context(), append(strings.Split(line, " "), "--data", t.TempDir()))
		if status != 2 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("replay %s: exit status %d, want 2 and %q\n%s%s", line, status, want, &stdout, &stderr)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range newReplay().Root.Commands() {
		if !strings.Contains(cmd.Example, "replay "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}

func TestATimeIsInUTCUnlessItSays(t *testing.T) {
	for text, want := range map[string]string{
		"2030-01-31":                "2030-01-31T00:00:00.000Z",
		"2030-01-31 09:00":          "2030-01-31T09:00:00.000Z",
		"2030-01-31 09:00:01.250":   "2030-01-31T09:00:01.250Z",
		"2030-01-31T09:00:00+01:00": "2030-01-31T08:00:00.000Z",
	} {
		var at instant
		if err := at.Set(text); err != nil || events.Time(at).String() != want {
			t.Errorf("%s: got %v, %v", text, events.Time(at), err)
		}
	}
	var at instant
	earliest := events.TimeOf(time.Now().Add(-48 * time.Hour))
	if err := at.Set("2d ago"); err != nil || events.Time(at) < earliest ||
		events.Time(at) > events.TimeOf(time.Now().Add(-48*time.Hour)) {
		t.Errorf("got %v, %v", events.Time(at), err)
	}
}

func TestAPreviewIsShortWhateverTheValue(t *testing.T) {
	long := strings.Repeat("好", 10000)
	deep := any(long)
	for range 150 {
		deep = map[string]any{"k": []any{deep}}
	}
	for _, v := range []any{long, slices.Repeat([]any{int64(1)}, 10000), map[string]any{long: long},
		map[string]any{"k": long}, deep} {
		if got := preview(v, briefBytes); len(got) > 2*briefBytes || !utf8.ValidString(got) ||
			!strings.Contains(got, "… (") {
			t.Errorf("got %s", got)
		}
	}
	got := preview(map[string]any{"b": []any{1.0, nil}, "a": "x"}, briefBytes)
	if got != `{"a": "x", "b": [1.0, null]}` {
		t.Errorf("got %s", got)
	}
}

func TestALongListingIsStreamedAndLosesNoThread(t *testing.T) {
	const total = sortedThreads + 50
	read := 0
	threads := func(yield func(views.Summary, error) bool) {
		for read < total {
			if read++; !yield(views.Summary{Thread: fmt.Sprint(total - read)}, nil) {
				return
			}
		}
	}
	seen := map[string]bool{}
	for summary, err := range sortFirst(threads, func(views.Summary) {}) {
		if err != nil {
			t.Fatal(err)
		}
		if len(seen) == 0 && read == total {
			t.Error("the first row waited for the last")
		}
		seen[summary.Thread] = true
	}
	if len(seen) != total {
		t.Errorf("got %d of %d", len(seen), total)
	}
}

func TestAnArrayThatBreaksOffIsNotJSON(t *testing.T) {
	r, broken := newReplay(), errors.New("broken")
	var stdout bytes.Buffer
	r.Stdout = &stdout
	err := r.write(func(p *page) error {
		return array(p, func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, broken) })
	})
	if _, invalid := events.ParseValue(stdout.Bytes()); !errors.Is(err, broken) || invalid == nil {
		t.Errorf("got %q and %v", &stdout, err)
	}
}
