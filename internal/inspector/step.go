package inspector

import (
	"net/http"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/phrase"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	shownEdits = 40
	editBytes  = 500
)

type step struct {
	Step     int      `json:"step"`
	Version  string   `json:"version"`
	Chat     string   `json:"chat,omitzero"` // the field that holds a conversation
	Changes  []change `json:"changes"`
	Fields   []field  `json:"fields"`
	Warnings []string `json:"warnings"`
}

type field struct {
	Name  string `json:"name"`
	Value *text  `json:"value"`
}

// change is what a step did to one field.
type change struct {
	Field string   `json:"field"`
	By    []author `json:"by"`
	Edits []edit   `json:"edits"`
	More  int      `json:"more,omitzero"` // edits that are left out
}

// author is a person, or a node's tasks.
type author struct {
	Actor string `json:"actor,omitzero"`
	Node  string `json:"node,omitzero"`
	Task  string `json:"task,omitzero"` // if there is only one
	Count int    `json:"count"`
}

type edit struct {
	Path   string `json:"path"` // within the field
	Before *text  `json:"before,omitzero"`
	After  *text  `json:"after,omitzero"`
}

// chosenStep returns the step that the parameter step names.
func chosenStep(t *views.Timeline, r *http.Request) (*views.StepDetail, error) {
	n, err := natural(r, "step")
	if err != nil {
		return nil, err
	}
	return t.Step(r.Context(), n)
}

func stepOf(t *views.Timeline, r *http.Request) (*step, error) {
	detail, err := chosenStep(t, r)
	if err != nil {
		return nil, err
	}
	record, state := detail.Made.Record, detail.Made.State()
	s := &step{
		Step: record.Step, Version: detail.Made.Graph().Version, Warnings: record.Warnings,
		Changes: changesOf(detail), Chat: conversationField(detail.Made),
	}
	for _, name := range state.Names() {
		value, _ := state.Get(name)
		s.Fields = append(s.Fields, field{name, preview(value)})
	}
	return s, nil
}

func changesOf(detail *views.StepDetail) (changes []change) {
	for _, found := range detail.Edits() {
		if len(changes) == 0 || changes[len(changes)-1].Field != found.Field {
			changes = append(changes, change{Field: found.Field, By: authorsOf(detail, found.Field)})
		}
		changes[len(changes)-1].add(found)
	}
	return changes
}

// add gives each item that came to a list, or left it, a line of its own.
func (c *change) add(found views.Change) {
	path := strings.TrimPrefix(found.Path, found.Field)
	switch found.Op {
	case views.Appended, views.Inserted:
		for _, item := range found.To.Value.([]any) {
			c.line(path, events.Optional{}, events.Some(item))
		}
	case views.Dropped:
		for _, item := range found.From.Value.([]any) {
			c.line(path, events.Some(item), events.Optional{})
		}
	default:
		c.line(path, found.From, found.To)
	}
}

func (c *change) line(path string, before, after events.Optional) {
	if len(c.Edits) == shownEdits {
		c.More++
		return
	}
	e := edit{Path: phrase.Prefix(path, editBytes)}
	if before.Present {
		e.Before = render(before.Value, editBytes)
	}
	if after.Present {
		e.After = render(after.Value, editBytes)
	}
	if e.Before != nil && e.After != nil && sharedBytes(e.Before.JSON, e.After.JSON) > editBytes/2 {
		e.Before, e.After = fromDifference(before.Value, after.Value)
	}
	c.Edits = append(c.Edits, e)
}

func authorsOf(detail *views.StepDetail, field string) (authors []author) {
	if record := detail.Made.Record; record.Source != events.SourceLoop {
		if record.Actor == "" && record.Source == events.SourceInput {
			return []author{{Node: graph.Start, Count: 1}}
		}
		return []author{{Actor: record.Actor, Count: 1}}
	}
	writes := func(update map[string]any) bool { _, found := update[field]; return found }
	for _, contribution := range detail.Made.Contributions {
		if !slices.ContainsFunc(contribution.Updates, writes) {
			continue
		}
		if at := slices.IndexFunc(authors, func(a author) bool { return a.Node == contribution.Node }); at >= 0 {
			authors[at].Task, authors[at].Count = "", authors[at].Count+1
		} else {
			authors = append(authors, author{Node: contribution.Node, Task: contribution.Task, Count: 1})
		}
	}
	return authors
}
