package memory

import (
	"time"

	"github.com/foldgraph/foldgraph/events"
)

// Item is one revision of a value under a namespace and a key.
type Item struct {
	Namespace Namespace `json:"namespace"`
	Key       string    `json:"key"`
	Value     any       `json:"value"`
	// Revision starts at 1 and rises with every put and delete of the key.
	Revision int64 `json:"revision"`
	// Score is set by a search that ranks. Higher is better.
	Score *float64 `json:"score,omitzero"`
	// Deleted marks, in a history, the revision that deleted the item.
	Deleted bool `json:"deleted,omitzero"`
	// Erased marks, in a history, a revision whose value went when the item was deleted or expired.
	Erased bool `json:"erased,omitzero"`

	CreatedAt events.Time `json:"created_at"`
	UpdatedAt events.Time `json:"updated_at"`
	ExpiresAt events.Time `json:"expires_at,omitzero"`
	Writer    Writer      `json:"writer,omitzero"`

	Text  string `json:"-"` // as the put gave it
	Model string `json:"-"` // of the item's vector
}

// Writer says who made a revision: a thread's task, or an actor with a reason.
type Writer struct {
	Thread string `json:"thread,omitzero"`
	Task   string `json:"task,omitzero"`
	Actor  string `json:"actor,omitzero"`
	Reason string `json:"reason,omitzero"`
}

// PutOptions are the optional parts of a put. Nothing carries over from the
// revision before.
type PutOptions struct {
	// Text is what searches match. If it is empty, the value's strings are.
	Text string
	// Vector is stored in place of the embedder's.
	Vector []float32
	// Model names the model that made Vector. The default is the embedder's.
	Model string
	// Unranked keeps the item out of ranked searches, and from the embedder.
	Unranked bool
	// IfRevision is the revision that the item must have; 0 means that there
	// must be no item.
	IfRevision *int64
	// TTL is how long the item lives; zero is for ever.
	TTL    time.Duration
	Writer Writer
}

// DeleteOptions are the optional parts of a delete.
type DeleteOptions struct {
	// IfRevision is the revision that the item must have.
	IfRevision *int64
	Writer     Writer
}
