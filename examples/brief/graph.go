package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph"
)

const maxReviews = 3

var (
	users   = []string{"metals-desk", "energy-desk"}
	sources = []string{"news", "filings", "prices"}
)

// state is that of one user's brief on one day. Its parts are what the nodes write.
type state struct {
	Day string `json:"day"`
	loaded
	recalled
	found
	written
	reviewed
	decided
}

type (
	loaded struct {
		Preferences preferences `json:"preferences"`
	}
	recalled struct {
		Past []brief `json:"past"`
	}
	found struct {
		Findings []finding `json:"findings" fold:"append"`
	}
	written struct {
		Draft string   `json:"draft"`
		Notes []string `json:"notes"` // the keys of those that the draft uses
	}
	reviewed struct {
		Feedback string `json:"feedback"`
		Reviews  int    `json:"reviews" fold:"sum"`
	}
	decided struct {
		Approved bool `json:"approved"`
	}
)

type preferences struct {
	Topics   []string `json:"topics"`
	MaxWords int      `json:"max_words"`
}

type finding struct {
	Note string `json:"note"`
	Text string `json:"text"`
}

// brief is what is remembered of a day.
type brief struct {
	Day   string   `json:"day"`
	Text  string   `json:"text"`
	Notes []string `json:"notes"`
}

// query is the input of one search.
type query struct {
	Source string   `json:"source"`
	Topics string   `json:"topics"`
	Used   []string `json:"used"`
}

// The scripts of a model that writes: what it is asked, and what is kept of its reply.
const (
	prompt = `
wanted = state["preferences"]
lines = ["Write a market brief on %s in under %d words, with no title. Use only these notes:" % (
    " and ".join(wanted["topics"]), wanted["max_words"] - 5)]
lines += ["- " + finding["text"] for finding in state["findings"]]
lines += ["The reader has seen this, so do not repeat it:\n" + past["text"] for past in state["past"]]
if state.get("feedback"):
    lines += ["Your last draft was sent back. " + state["feedback"], state["draft"]]
return "\n".join(lines)`
	response = `{
    "draft": "Brief for %s (made-up data)\n%s" % (state["day"], reply["content"]),
    "notes": [finding["note"] for finding in state["findings"]],
}`
)

func addWriter(b *foldgraph.Builder[state], model foldgraph.Model) foldgraph.Target {
	if model.URL == "" {
		return foldgraph.Node(b, "write", writeOffline)
	}
	model.Messages = prompt
	return b.LLM("write", model, foldgraph.Response(response), foldgraph.Retry(3, time.Second))
}

// build makes the graph of brief.yaml. If the model has a URL, it is the writer.
func build(model foldgraph.Model) (*foldgraph.Graph[state], error) {
	b := foldgraph.New[state]("brief", foldgraph.CodeVersion("1"))
	loading := foldgraph.Node(b, "preferences", loadPreferences)
	recalling := foldgraph.Node(b, "recall", recall)
	searching := foldgraph.Node(b, "search", search, foldgraph.Retry(3, time.Second))
	writing := addWriter(b, model)
	reviewing := foldgraph.Node(b, "review", review)
	approving := foldgraph.Node(b, "approve", approve)
	remembering := foldgraph.Node(b, "remember", remember)

	b.Edge(foldgraph.Start, loading)
	b.Edge(loading, recalling)
	foldgraph.Route(b, recalling, func(s state) foldgraph.Next { return searching.SendEach(queries(s)) }, searching)
	b.Edge(searching, writing)
	b.Edge(writing, reviewing)
	foldgraph.Route(b, reviewing, func(r reviewed) foldgraph.Next {
		if r.Feedback != "" && r.Reviews < maxReviews {
			return foldgraph.Next{writing}
		}
		return foldgraph.Next{approving}
	}, writing, approving)
	foldgraph.Route(b, approving, func(d decided) foldgraph.Next {
		if d.Approved {
			return foldgraph.Next{remembering}
		}
		return nil
	}, remembering)

	for _, user := range users {
		b.Trigger(foldgraph.Trigger{
			Name: user, Cron: "0 7 * * *", SkipIfExists: true,
			Thread:  fmt.Sprintf(`%q + message["time"][:10]`, user+"/"),
			Input:   `{"day": message["time"][:10]}`,
			Context: fmt.Sprintf(`{"user": %q}`, user),
		})
	}
	return b.Build()
}

func queries(s state) (all []query) {
	var used []string
	for _, past := range s.Past {
		used = append(used, past.Notes...)
	}
	for _, source := range sources {
		all = append(all, query{source, strings.Join(s.Preferences.Topics, " "), used})
	}
	return all
}
