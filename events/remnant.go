package events

// Remnant is a place that an erasure could not reach, and where data of its thread may remain.
type Remnant struct {
	Kind   RemnantKind `json:"kind"`
	Thread string      `json:"thread,omitzero"` // of a fork
	Detail string      `json:"detail"`          // what remains, and how it goes
}

// RemnantKind says where a [Remnant] is.
type RemnantKind string

// The kinds of [Remnant].
const (
	RemnantFork           RemnantKind = "fork"
	RemnantReplicationLog RemnantKind = "replication_log"
	RemnantDeletion       RemnantKind = "earlier_deletion"
	RemnantQueue          RemnantKind = "task_queue"
	RemnantNotices        RemnantKind = "expired_notices"
	RemnantRepair         RemnantKind = "repair"
)
