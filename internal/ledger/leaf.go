package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/users"
	"github.com/foldgraph/foldgraph/streams"
)

// Kind says what a leaf is about.
type Kind string

// The kinds of leaf.
const (
	KindThread     Kind = "thread"
	KindDeletion   Kind = "deletion"
	KindDeployment Kind = "deployment"
	KindUser       Kind = "user"
	KindHeartbeat  Kind = "heartbeat" // ends a seal, so that silence shows
	KindRestore    Kind = "restore"   // begins an origin
)

// The topics of the entries that are not under a thread's key.
const (
	topicCheckpoint = "checkpoint"
	topicOrigin     = "origin"
	topicStore      = "store"
)

// Leaf is one entry of the Merkle log. It holds no value of a thread, and no digest
// of one, since that would confirm a guess.
type Leaf struct {
	Format int  `json:"v"`
	Kind   Kind `json:"type"`
	// Time is that of the head, the tombstone or the change. A heartbeat has the start of its seal.
	Time events.Time `json:"time"`

	Thread string        `json:"thread,omitzero"`
	Graph  string        `json:"graph,omitzero"`
	First  events.Digest `json:"first,omitzero"` // tells the threads of one ID apart
	Head   events.Digest `json:"head,omitzero"`
	// From and To are the places in the chain of the first record since the last leaf, and of the head.
	From      int        `json:"from,omitzero"`
	To        int        `json:"to,omitzero"`
	Decisions []Decision `json:"decisions,omitzero"`

	Deletion   *Deletion           `json:"deletion,omitzero"`
	Deployment *streams.Deployment `json:"deployment,omitzero"`
	User       *users.Change       `json:"user,omitzero"`
	Restore    *Restore            `json:"restore,omitzero"`
}

// Decision is who decided what sort of thing, where and when.
type Decision struct {
	Index int               `json:"n"` // of its record in the chain
	Step  int               `json:"step"`
	Kind  fold.DecisionKind `json:"type"`
	Node  string            `json:"node,omitzero"`
	Actor string            `json:"actor,omitzero"`
	Grade events.Grade      `json:"grade"`
	Time  events.Time       `json:"time"`
	// Approved is the yes or no of an approval. The answer to any other question is a value, and is left out.
	Approved *bool `json:"approved,omitzero"`
	Override bool  `json:"override,omitzero"`
}

// Deletion is what remains of a tombstone.
type Deletion struct {
	ID     string       `json:"id"` // of the tombstone
	Actor  string       `json:"actor,omitzero"`
	Grade  events.Grade `json:"grade"`
	Reason string       `json:"reason,omitzero"`
	Erased bool         `json:"erased,omitzero"`
	// Incomplete means that the thread did not end with the head of its last leaf:
	// its records were gone, or did not extend that head.
	Incomplete bool `json:"incomplete,omitzero"`
}

// Restore says that the store was rolled back, and that a new tree begins.
type Restore struct {
	Origin string `json:"origin"`
	// Known is the last checkpoint that the sealer knew of, as it was signed.
	Known string `json:"known"`
	// Kept is the root of the tree before, as far as the restored store has it.
	Kept string `json:"kept"`
}

// DecisionsOf returns what a leaf keeps of a record's effects. Only answers need a fold to give them.
func DecisionsOf(e fold.Effects) (decisions []Decision) {
	r, d := e.Record, e.Decision
	toldByAnswers := d.Kind == fold.DecidedAnswer && len(e.Answered) > 0
	if d.Kind != "" && !d.IsHousekeeping() && !toldByAnswers {
		decisions = append(decisions, Decision{
			Index: r.Index, Step: r.Step, Kind: d.Kind, Node: d.Node,
			Actor: d.Actor, Grade: d.Grade, Time: r.Time, Override: d.Override,
		})
	}
	for _, a := range e.Answered {
		decisions = append(decisions, Decision{
			Index: r.Index, Step: r.Step, Kind: fold.DecidedAnswer, Node: a.Question.Node,
			Actor: a.Actor, Grade: a.Grade, Time: a.Time, Approved: a.Approved, Override: d.Override,
		})
	}
	return decisions
}

func (l *Leaf) topic() string {
	switch l.Kind {
	case KindThread, KindDeletion:
		return string(events.KeyOf(l.Thread))
	case KindRestore:
		return topicOrigin
	}
	return topicStore
}

func encode(leaves ...*Leaf) ([]streams.LedgerEntry, error) {
	entries := make([]streams.LedgerEntry, len(leaves))
	for i, leaf := range leaves {
		leaf.Format = events.Format
		data, err := events.Marshal(leaf)
		if err != nil {
			return nil, err
		}
		entries[i] = streams.LedgerEntry{Topic: leaf.topic(), Data: data}
	}
	return entries, nil
}

// ParseLeaf decodes an entry, which must be under its own topic.
func ParseLeaf(entry streams.LedgerEntry) (*Leaf, error) {
	leaf := new(Leaf)
	err := events.Unmarshal(entry.Data, leaf)
	switch {
	case leaf.Format > events.Format:
		return nil, fmt.Errorf("a leaf of the ledger was %w; upgrade foldgraph", events.ErrNewerFormat)
	case err != nil:
	case !leaf.isWhole():
		err = errors.New("it lacks what its type needs")
	case leaf.topic() != entry.Topic:
		err = errors.New("it is under the wrong subject")
	}
	if err != nil {
		return nil, damaged("the entry at sequence %d is not a leaf: %w", entry.Seq, err)
	}
	return leaf, nil
}

func (l *Leaf) isWhole() bool {
	switch l.Kind {
	case KindThread:
		return l.Thread != "" && l.First != "" && l.Head != "" && l.From <= l.To
	case KindDeletion:
		return l.Thread != "" && l.Deletion != nil
	case KindDeployment:
		return l.Deployment != nil
	case KindUser:
		return l.User != nil
	case KindRestore:
		return l.Restore != nil && l.Restore.Origin != ""
	}
	return l.Kind == KindHeartbeat
}

// Changes returns the leaf of each deployment and each change to a user that a store has.
func Changes(ctx context.Context, store *streams.Store) ([]streams.LedgerEntry, error) {
	deployments, err := store.AllDeployments(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := users.New(store).Changes(ctx, 0)
	if err != nil {
		return nil, err
	}
	var leaves []*Leaf
	for _, deployment := range deployments {
		leaves = append(leaves, &Leaf{Kind: KindDeployment, Time: deployment.Time, Deployment: &deployment})
	}
	for _, change := range changes {
		leaves = append(leaves, &Leaf{Kind: KindUser, Time: change.Time, User: &change})
	}
	return encode(leaves...)
}
