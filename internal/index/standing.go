package index

import (
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// MaxField is the size, as JSON, of the largest value that the column state holds.
const MaxField = 1 << 10

const question = "interrupt" // the kind of wait

// standing is where a thread stands after a record. Only a batch's last is made into rows.
type standing struct {
	header    *events.Header
	head      events.Digest
	version   string
	metadata  map[string]any
	created   events.Time
	state     map[string]any // the small fields
	large     []string
	questions []events.Interrupt
	damage    error
}

func standingOf(t *fold.Thread) *standing {
	s := &standing{header: new(*t.Header()), head: t.Head(), version: t.Version(), questions: t.Interrupts()}
	s.metadata, s.created = t.Metadata()
	if checkpoint := t.Checkpoint(); checkpoint != nil {
		s.state, s.large = checkpoint.UpTo(MaxField) // and not the checkpoint, which may be large
	}
	return s
}

func (s *standing) threadRow(id string, from *events.Place) (Row, error) {
	var failures []error
	encode := func(v any) any {
		data, err := events.Marshal(v)
		failures = append(failures, err)
		return string(data)
	}
	var metadata, state, large, damage, source, sourceStep any
	if s.damage == nil {
		metadata, state, large = encode(s.metadata), encode(s.state), encode(s.large)
	} else {
		damage = s.damage.Error()
	}
	if from != nil {
		source, sourceStep = from.Thread, int64(from.Step)
	}
	h := s.header
	row := Row{
		id, text(h.Graph), text(s.version), text(h.Status), int64(h.Step), text(h.User), text(h.Owner), source,
		instant(s.created), instant(h.Time), metadata, state, large, sourceStep,
		text(s.head), text(h.Actor), int64(h.Queued), encode(h.Waiting), damage,
	}
	if err := errors.Join(failures...); err != nil {
		return nil, fmt.Errorf("indexing the thread %q: %w", id, err)
	}
	return row, nil
}

func (s *standing) waitRows(id string) (rows []Row) {
	add := func(w events.Wait) {
		rows = append(rows, Row{
			id, w.Node, w.Kind, text(w.Name), instant(w.Since), instant(w.Deadline), int64(w.Tasks), int64(len(rows)),
		})
	}
	for _, wait := range s.header.Waiting {
		if wait.Kind != question || s.damage != nil {
			add(wait)
		}
	}
	for _, asked := range s.questions {
		add(events.Wait{
			Node: asked.Node, Kind: question, Name: asked.ID, Since: s.since(asked), Deadline: asked.Expires, Tasks: 1,
		})
	}
	return rows
}

// since is when the node that asks began to wait. A subgraph's question names a node of
// the subgraph, and so gets the time of the first node that asks.
func (s *standing) since(asked events.Interrupt) events.Time {
	waiting := s.header.Waiting
	at := slices.IndexFunc(waiting, func(w events.Wait) bool { return w.Kind == question && w.Node == asked.Node })
	if at < 0 {
		at = slices.IndexFunc(waiting, func(w events.Wait) bool { return w.Kind == question })
	}
	if at < 0 {
		return 0
	}
	return waiting[at].Since
}

// text is nil for what is empty.
func text[S ~string](s S) any {
	if s == "" {
		return nil
	}
	return string(s)
}

// instant is nil for no time.
func instant(t events.Time) any {
	if t == 0 {
		return nil
	}
	return t
}
