package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph"
)

// reader is a run's context: whom the brief is for.
type reader struct {
	User string `json:"user"`
}

// namespace is one of the run's user's own, so no user's memory reaches another's brief.
func namespace(t *foldgraph.Task, below ...string) ([]string, error) {
	var r reader
	err := t.Context(&r)
	return append([]string{"users", r.User}, below...), err
}

func loadPreferences(ctx context.Context, t *foldgraph.Task, _ struct{}) (out loaded, _ error) {
	own, err := namespace(t)
	if err != nil {
		return out, err
	}
	item, err := t.Memory().Get(ctx, own, "preferences")
	if err != nil {
		return out, fmt.Errorf("the preferences of the user %q: %w", own[1], err)
	}
	err = item.Decode(&out.Preferences)
	return out, err
}

func recall(ctx context.Context, t *foldgraph.Task, in loaded) (recalled, error) {
	briefs, err := namespace(t, "briefs")
	if err != nil {
		return recalled{}, err
	}
	items, err := t.Memory().Search(ctx, briefs, foldgraph.Query{Text: strings.Join(in.Preferences.Topics, " "), Limit: 3})
	past := make([]brief, len(items))
	for i, item := range items {
		err = errors.Join(err, item.Decode(&past[i]))
	}
	return recalled{past}, err
}

// search finds a source's best note that no recalled brief has used.
func search(ctx context.Context, t *foldgraph.Task, q query) (found, error) {
	notes, err := t.Memory().Search(ctx, []string{"made-up-notes", q.Source}, foldgraph.Query{Text: q.Topics})
	at := slices.IndexFunc(notes, func(note foldgraph.Item) bool { return !slices.Contains(q.Used, note.Key) })
	if at < 0 {
		return found{}, err
	}
	var best finding
	err = notes[at].Decode(&best)
	best.Note = notes[at].Key
	return found{[]finding{best}}, err
}

func title(day string) string { return fmt.Sprintf("Brief for %s (made-up data)", day) }

// writeOffline lists the findings. Each review that asks for less drops one.
func writeOffline(_ context.Context, t *foldgraph.Task, s state) (out written, _ error) {
	lines, latest := []string{title(s.Day)}, ""
	for _, past := range s.Past {
		latest = max(latest, past.Day)
	}
	if latest != "" {
		lines = append(lines, "New since "+latest+":")
	}
	for _, f := range s.Findings[:max(0, len(s.Findings)-s.Reviews)] {
		lines, out.Notes = append(lines, "- "+f.Text), append(out.Notes, f.Note)
	}
	if out.Notes == nil {
		lines = append(lines, "Nothing new.")
	}
	for _, line := range lines {
		t.Emit(line + "\n")
	}
	out.Draft = strings.Join(lines, "\n")
	return out, nil
}

func review(_ context.Context, _ *foldgraph.Task, s state) (reviewed, error) {
	out := reviewed{Reviews: 1}
	if words, most := len(strings.Fields(s.Draft)), s.Preferences.MaxWords; words > most {
		out.Feedback = fmt.Sprintf("It has %d words; use at most %d.", words, most)
	}
	return out, nil
}

func approve(_ context.Context, t *foldgraph.Task, in written) (decided, error) {
	approved, err := foldgraph.InterruptFor(t, map[string]string{"question": "Publish?", "draft": in.Draft}, 12*time.Hour, false)
	return decided{approved}, err
}

// remember keys the brief by its day, so a task that runs twice stores one brief.
func remember(ctx context.Context, t *foldgraph.Task, s state) (struct{}, error) {
	briefs, err := namespace(t, "briefs")
	if err == nil {
		err = t.Memory().Put(ctx, briefs, s.Day, brief{s.Day, s.Draft, s.Notes}, &foldgraph.PutOptions{Text: s.Draft})
	}
	return struct{}{}, err
}
