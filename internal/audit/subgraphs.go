package audit

import (
	"cmp"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// A subgraph's thread is sound in itself under any definition and on any input. So one that has an
// approval must also have run as its owner says, or a thread that asked nobody could stand in for it.

// origins are the definitions that a subgraph has run under and the runs that it has started
// with, or else those that its owner allows. There are several after a migration or a new context.
type origins struct {
	versions []string
	runs     []events.Digest
}

func (o *origins) addVersion(version string) {
	if !slices.Contains(o.versions, version) {
		o.versions = append(o.versions, version)
	}
}

func (o *origins) addRun(run *events.Run) {
	data, _ := events.Marshal([]any{ // stored values always encode
		run.Version, run.Inherits, append([]string{}, run.Shares...), orEmpty(run.Input), orEmpty(run.Context),
	})
	if digest := events.DigestOf(data); !slices.Contains(o.runs, digest) {
		o.runs = append(o.runs, digest)
	}
}

func orEmpty(values map[string]any) map[string]any {
	if values == nil {
		return map[string]any{}
	}
	return values
}

// allows reports whether a subgraph has kept to them. Nil allows anything.
func (o *origins) allows(had origins) bool {
	return o == nil || isSubset(had.versions, o.versions) && isSubset(had.runs, o.runs)
}

func isSubset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

// noteOrigins follows each record that has been folded.
func (t *threadCheck) noteOrigins(e fold.Effects) {
	if e.Checkpoint != nil && e.Record.Owner != "" {
		t.had.addVersion(e.Checkpoint.Graph().Version)
		if e.Record.Source == events.SourceInput {
			t.had.addRun(e.Record.Run)
		}
	}
	// An answer can let a call start, perhaps with other arguments, and a resume can set the context.
	if len(e.Children) == 0 && e.Record.Kept == nil && len(e.Answered) == 0 && e.Record.Context == nil {
		return
	}
	if e.NewSuperstep {
		t.allowed = map[string]*origins{}
	}
	for _, task := range t.fold.Tasks() {
		subgraph := cmp.Or(task.Node.Guards, task.Node).Subgraph
		if subgraph == nil {
			continue
		}
		if e.NewSuperstep && subgraph.HasApproval() {
			t.allowed[task.ID] = &origins{}
		}
		if allowed := t.allowed[task.ID]; allowed != nil && task.Node.Guards == nil {
			allowed.addVersion(subgraph.Version)
			allowed.addRun(t.fold.SubgraphRunAt(task.Position))
		}
	}
}
