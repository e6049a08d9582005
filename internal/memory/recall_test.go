package memory

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

var (
	embedURL   = flag.String("embed-url", "", "an OpenAI-compatible API for TestRecallWithARealModel; its key is $FOLDGRAPH_EMBED_KEY")
	embedModel = flag.String("embed-model", "", "its model")
)

// recallCases are made up, and model-labelled. No question shares a word with its note.
var recallCases = []struct{ question, note string }{
	{"Which foods make her sick?", "Allergic to peanuts and shellfish."},
	{"Does she own any pets?", "Has two cats and an old beagle."},
	{"Is borrowing getting more expensive?", "The central bank raised interest rates again."},
	{"What happened to oil supply?", "Crude output fell after a pipeline shut down."},
	{"How does he get to work?", "Commutes by bicycle every morning."},
	{"Why couldn't they log in?", "Password expired, so the account was locked."},
	{"Did we give them their money back?", "A full refund was issued on Tuesday."},
	{"Which instrument can she play?", "Took violin lessons for ten years."},
	{"Where is my package?", "The parcel was delayed at customs."},
	{"What will the weather be like?", "Heavy rain and strong winds are forecast."},
	{"Does he have children?", "Father of twin daughters, aged six."},
	{"Where does she want to go on vacation?", "Dreams of a holiday in Portugal."},
}

func TestRecallWithARealModel(t *testing.T) {
	if *embedURL == "" {
		t.Skip("it needs -embed-url and -embed-model")
	}
	embedder, err := OpenAI(Endpoint{URL: *embedURL, Model: *embedModel, APIKey: os.Getenv("FOLDGRAPH_EMBED_KEY")})
	succeed(t, err)
	store := natstest.Store(t)
	byMeaning, byKeywords := open(t, store, embedder), open(t, store, nil)
	for _, c := range recallCases {
		mustPut(t, byMeaning, alice, c.note, c.note)
	}
	first := 0
	for _, c := range recallCases {
		if strings.Contains(keys(mustSearch(t, byKeywords, alice, Query{Text: c.question, Limit: len(recallCases)})), c.note) {
			t.Errorf("%q shares a word with its note", c.question)
		}
		found := mustSearch(t, byMeaning, alice, Query{Text: c.question, Limit: 3})
		if !strings.Contains(keys(found), c.note) {
			t.Fatalf("%q did not recall %q, but: %s", c.question, c.note, keys(found))
		}
		best, second := found.Items[0], found.Items[1]
		if best.Key == c.note {
			first++
		}
		t.Logf("%q: %.2f %q, then %.2f %q", c.question, *best.Score, best.Key, *second.Score, second.Key)
	}
	t.Logf("the right note came first for %d of %d questions", first, len(recallCases))
}
