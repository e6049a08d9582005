package main

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/foldgraphtest"
	"github.com/foldgraph/foldgraph/internal/llmtest"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

const monday, tuesday = "2030-01-07", "2030-01-08"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// twoDays runs each user's brief on both days, and returns the states by thread.
func twoDays(t *testing.T, g *foldgraph.Graph[state]) map[string]state {
	engine, states := foldgraphtest.Open(t), map[string]state{}
	check(t, seed(t.Context(), engine))
	for _, day := range []string{monday, tuesday} {
		for _, user := range users {
			trace := foldgraphtest.Run(t, g, state{Day: day}, foldgraphtest.On(engine), foldgraphtest.Context(reader{user}), foldgraphtest.Answers(true))
			if trace.Status != foldgraph.Done || len(trace.Questions) != 1 || trace.Nodes[len(trace.Nodes)-1] != "remember" {
				t.Fatalf("%s on %s: %+v", user, day, trace)
			}
			states[user+"/"+day] = trace.State
		}
	}
	return states
}

func TestTwoDaysAndTwoUsers(t *testing.T) {
	inGo, err := build(foldgraph.Model{})
	check(t, err)
	inFile, err := foldgraph.Load[state]("brief.yaml")
	check(t, err)
	states := twoDays(t, inGo)
	if diff := cmp.Diff(twoDays(t, inFile), states, cmp.AllowUnexported(state{})); diff != "" {
		t.Errorf("(-YAML +Go):\n%s", diff)
	}
	for user, want := range map[string]struct {
		topics, foreign []string
		reviews         int
	}{
		"metals-desk": {[]string{"gold", "copper"}, []string{"oil", "gas"}, 2},
		"energy-desk": {[]string{"oil", "gas"}, []string{"gold", "copper"}, 1},
	} {
		first, second := states[user+"/"+monday], states[user+"/"+tuesday]
		if len(first.Past) != 0 || len(first.Findings) != len(sources) || first.Reviews != want.reviews {
			t.Errorf("%s on the first day: %+v", user, first)
		}
		if len(second.Past) != 1 || second.Past[0].Text != first.Draft || !strings.Contains(second.Draft, "New since "+monday) {
			t.Errorf("%s did not recall their own first brief, and only that: %+v", user, second)
		}
		if len(second.Notes) == 0 || slices.ContainsFunc(second.Notes, func(note string) bool { return slices.Contains(first.Notes, note) }) {
			t.Errorf("%s had the notes %v, and then %v", user, first.Notes, second.Notes)
		}
		mentioned := func(topic string) bool { return strings.Contains(strings.ToLower(second.Draft), topic) }
		if !slices.ContainsFunc(want.topics, mentioned) || slices.ContainsFunc(want.foreign, mentioned) || len(strings.Fields(second.Draft)) > second.Preferences.MaxWords {
			t.Errorf("this does not follow the preferences of %s:\n%s", user, second.Draft)
		}
	}
}

func TestTheScheduleStartsEachUsersBrief(t *testing.T) {
	file, err := os.ReadFile("brief.yaml")
	check(t, err)
	g, err := foldgraph.Parse[state]("brief.yaml", bytes.ReplaceAll(file, []byte("0 7 * * *"), []byte(`"@every 1s"`)))
	check(t, err)
	engine := foldgraphtest.Open(t)
	check(t, seed(t.Context(), engine))
	check(t, engine.Serve(t.Context(), g))
	for _, user := range users {
		natstest.Eventually(t, "the brief of "+user, func() bool {
			today := time.Now().UTC().Format(time.DateOnly)
			result, err := g.State(t.Context(), engine, user+"/"+today)
			return err == nil && result.Status == foldgraph.Interrupted && result.State.Day == today && result.State.Draft != ""
		})
	}
}

func TestTheCommandWaitsAndForgetsARefusedBrief(t *testing.T) {
	s := settings{data: t.TempDir(), user: "energy-desk"}
	for _, turn := range []struct{ day, typed, want, not string }{
		{monday, "", "The brief waits", "Published"},
		{monday, "n\n", "Brief for " + monday, "Published"},
		{tuesday, "y\n", "Published", "New since"},
	} {
		var out strings.Builder
		s.day = turn.day
		check(t, run(t.Context(), s, strings.NewReader(turn.typed), &out))
		if !strings.Contains(out.String(), turn.want) || strings.Contains(out.String(), turn.not) {
			t.Errorf("%+v printed:\n%s", turn, &out)
		}
	}
}

func TestWritingWithAModel(t *testing.T) {
	endpoint := llmtest.Start(t, llmtest.Reply{Text: strings.Repeat("word ", 500)}, llmtest.Reply{Text: "Gold is up."})
	s := settings{data: t.TempDir(), user: "metals-desk", day: monday, model: foldgraph.Model{URL: endpoint.URL, Name: "small"}}
	var out strings.Builder
	check(t, run(t.Context(), s, strings.NewReader("y\n"), &out))
	if !strings.Contains(out.String(), "Gold is up.") || !strings.Contains(out.String(), "Published") {
		t.Errorf("it printed:\n%s", &out)
	}
	if asked := endpoint.Requests()[1].Last().Text(); !strings.Contains(asked, "gold and copper") || !strings.Contains(asked, "sent back") {
		t.Errorf("the second request was:\n%s", asked)
	}
}
