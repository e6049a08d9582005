package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

// searcher is a front that takes filters.
type searcher interface {
	// search returns the IDs of the threads whose values meet a filter, or the text of a refusal.
	search(t *testing.T, values fields) (threads []string, refusal string)
}

func (f goFront) search(t *testing.T, values fields) (threads []string, _ string) {
	for thread, err := range f.engine.Threads(t.Context(), foldgraph.ThreadQuery{Values: values}) {
		if err != nil {
			return nil, err.Error()
		}
		threads = append(threads, thread.Thread)
	}
	return threads, ""
}

func (f natsFront) search(t *testing.T, values fields) ([]string, string) {
	message := natstest.Request(t, f.conn, "fg.api.threads", []byte(encode(t, fields{"values": values})))
	return idsIn(t, string(message.Data), "thread")
}

func (f httpFront) search(t *testing.T, values fields) ([]string, string) {
	got := sendJSON(t, http.MethodPost, f.base+"/threads/search", fields{"values": values}, action{})
	return idsIn(t, got.text, "thread_id")
}

// idsIn takes a reply that is no list for a refusal.
func idsIn(t *testing.T, reply, key string) (threads []string, refusal string) {
	found, isList := parseJSON(t, reply).([]any)
	if !isList {
		return nil, reply
	}
	for _, thread := range found {
		threads = append(threads, thread.(fields)[key].(string))
	}
	return threads, ""
}

// filtersAgree needs no thread of any other scenario to have an object in its field sent.
func (w *world) filtersAgree(t *testing.T) {
	amounts := map[string]string{"small": `10`, "large": `60000.5`, "text": `"70000"`}
	for thread, amount := range amounts {
		start := run("ship", `{"sent": {"loan": true, "amount": `+amount+`}}`).by(frontsActor)
		start.thread = thread
		if got := w.fronts["nats"].do(t, start); got.failure != "" {
			t.Fatal(got.text)
		}
	}
	for _, name := range []string{"go", "nats", "http"} {
		search := func(test string) ([]string, string) {
			filter := parseJSON(t, `{"sent": {"loan": true, "amount": `+test+`}}`).(fields)
			return w.fronts[name].(searcher).search(t, filter)
		}
		for test, want := range map[string]string{
			`10.0`: "small", `{"$gt": 50000}`: "large", `{"$gte": 10, "$lt": 60000.5}`: "small",
			`{"$gt": "5"}`: "text", `{"$ne": 10}`: "large text", `null`: "",
		} {
			got, refusal := search(test)
			slices.Sort(got)
			if strings.Join(got, " ") != want || refusal != "" {
				t.Errorf("%s, amount %s: got %q %s, want %q", name, test, got, refusal, want)
			}
		}
		if _, refusal := search(`{"$in": [10]}`); !strings.Contains(refusal, "unknown operator") {
			t.Errorf("%s takes an unknown operator: %q", name, refusal)
		}
	}
}
