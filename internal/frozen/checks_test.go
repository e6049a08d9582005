package frozen

import (
	"slices"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

type frozenThread struct {
	ID      string              `json:"id"`
	Head    events.Digest       `json:"head"`
	History []events.Checkpoint `json:"history"`
}

func readsAsItDid(t *testing.T, log *views.Log, want frozenThread) {
	if report := must(audit.Verify(t.Context(), log.Source(), audit.VerifyRequest{Thread: want.ID}))(t); !report.OK {
		t.Errorf("%s: %v", want.ID, report.Faults)
	}
	got := frozenThread{ID: want.ID, Head: logtest.Result(t, log.Source(), want.ID).Head}
	for checkpoint, err := range log.Reader().Checkpoints(t.Context(), want.ID) {
		got.History = append(got.History, must(checkpoint, err)(t).Whole())
	}
	if text(t, got) != text(t, want) {
		t.Errorf("got %.2000s\nwant %.2000s", text(t, got), text(t, want))
	}
}

func printsAsItDid(t *testing.T, engine *ops.Engine, dir string) {
	sourcePrintsAsItDid(t, engine.Backend().Store, dir)
}

// sourcePrintsAsItDid compares each thread with what replay printed of it, in threads.json.
func sourcePrintsAsItDid(t *testing.T, source views.Source, dir string) {
	type printed struct {
		State   map[string]any      `json:"state"`
		History []events.Checkpoint `json:"history"`
	}
	log := views.New(source)
	for id, want := range readJSON[map[string]printed](t, dir, "threads.json") {
		readsAsItDid(t, log, frozenThread{ID: id, Head: events.Digest(want.State["head"].(string)), History: want.History})
		var state any
		if err := events.Unmarshal([]byte(text(t, logtest.Result(t, log.Source(), id))), &state); err != nil {
			t.Fatal(err)
		}
		if !covers(state, want.State) {
			t.Errorf("%s: got %.2000s\nwant %.2000s", id, text(t, state), text(t, want.State))
		}
	}
}

// covers reports whether got is want, but for keys that a later release has added.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, isObject := got.(map[string]any)
		for key, value := range want {
			if !covers(object[key], value) {
				return false
			}
		}
		return isObject
	case []any:
		list, isList := got.([]any)
		return isList && slices.EqualFunc(list, want, covers)
	}
	return events.Equal(got, want)
}

func verifiesAgainst(t *testing.T, engine *ops.Engine, heads []views.Summary) {
	t.Helper()
	report := must(audit.Verify(t.Context(), engine.Backend().Store, audit.VerifyRequest{Against: heads}))(t)
	if !report.OK || report.Anchored != len(heads) {
		t.Errorf("%d of %d earlier heads were found, with the faults %v", report.Anchored, len(heads), report.Faults)
	}
}
