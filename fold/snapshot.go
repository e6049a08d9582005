package fold

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
)

// snapshotFormat changes whenever the control state does. Older snapshots are then
// ignored, which costs only time.
const snapshotFormat = 11

// Snapshot is a thread at one of its barriers. It is a cache: the log has
// everything that it holds.
type Snapshot struct {
	content snapshotContent
}

type snapshotContent struct {
	Format  int            `json:"v"`
	Seq     uint64         `json:"seq"`
	Barrier events.Digest  `json:"barrier"`
	Step    int            `json:"step"`
	Version string         `json:"version"`
	Control control        `json:"ledger"`
	Values  map[string]any `json:"values"`
}

// Snapshot returns the encoding of a thread whose last record is a barrier,
// stored at seq. It begins with a line that holds the digest of the rest.
func (t *Thread) Snapshot(seq uint64) ([]byte, error) {
	if t.checkpoint == nil || t.checkpoint.Record != t.record || !t.record.OpensSuperstep() {
		return nil, errors.New("a snapshot is taken at a barrier that opens a superstep")
	}
	// The digest's line is left open, so that a large state is encoded once, in place.
	line := len(t.head) + 1
	buffer := bytes.NewBuffer(make([]byte, line, t.Size()+t.Size()/16+4<<10))
	err := events.MarshalTo(buffer, snapshotContent{
		Format: snapshotFormat, Seq: seq, Barrier: t.head, Step: t.record.Step,
		Version: t.state().graph.Version, Control: t.control, Values: events.Values(t.state()),
	})
	if err != nil {
		return nil, err
	}
	data := buffer.Bytes()
	copy(data, events.DigestOf(data[line:])+"\n")
	return data, nil
}

// ParseSnapshot decodes a snapshot, and refuses a damaged one.
func ParseSnapshot(data []byte) (*Snapshot, error) {
	digest, body, _ := bytes.Cut(data, []byte("\n"))
	if events.Digest(digest) != events.DigestOf(body) {
		return nil, errors.New("the snapshot is damaged")
	}
	s := new(Snapshot)
	if err := events.Unmarshal(body, &s.content); err != nil {
		return nil, err
	}
	if s.content.Format != snapshotFormat {
		return nil, fmt.Errorf("the snapshot has format %d", s.content.Format)
	}
	return s, nil
}

// Barrier is where the snapshot's barrier is stored, and its step.
func (s *Snapshot) Barrier() (seq uint64, step int) { return s.content.Seq, s.content.Step }

// Restore returns the thread as it was at the barrier, which the caller reads
// from the log. That ties the snapshot to this chain and no other.
func (s *Snapshot) Restore(barrier []byte, definitions Definitions) (*Thread, error) {
	c := &s.content
	if events.DigestOf(barrier) != c.Barrier {
		return nil, errors.New("the snapshot is of another record")
	}
	r, err := events.ParseRecord(barrier)
	if err != nil {
		return nil, err
	}
	g, err := definitions(c.Version)
	if err != nil {
		return nil, err
	}
	t := &Thread{definitions: definitions, record: r, head: c.Barrier, control: c.Control}
	t.checkpoint = &Checkpoint{Record: r, Digest: c.Barrier, Call: t.Call(), run: t.control.Current}
	t.checkpoint.state, err = newState(g, c.Values)
	if err != nil {
		return nil, err
	}
	t.superstep, err = newSuperstep(t.checkpoint, r.Time)
	if err != nil {
		return nil, err
	}
	t.superstep.openedBy(r, c.Barrier)
	t.prepareUndo()
	t.superstep.started = r.Status == events.Running
	t.timeSleeps(r)
	t.matchSignals()
	return t, nil
}
