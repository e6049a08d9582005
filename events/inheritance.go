package events

// InheritedTicket marks the write that holds what a subgraph has inherited. Only a
// copy of the subgraph that is made without its owner has one.
const InheritedTicket = "inherited"

// Inheritance names the values that a subgraph takes from its owner's state, in
// place of a copy of them.
type Inheritance struct {
	Step       int      `json:"step"`       // of the owner
	Checkpoint Digest   `json:"checkpoint"` // that step's barrier
	Fields     []string `json:"fields"`
	// Values digests the fields' values, to check a copy of them where the owner is not at hand.
	Values string `json:"values"`
}
