package layout

import (
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// User holds the changes to one user, by the key of their name.
func (n Names) User(key events.Key) string { return n.prefix + "user." + string(key) }

// UserConfig describes the stream of users.
func (n Names) UserConfig(shape Shape) jetstream.StreamConfig {
	return shape.truth(n.upper+"USERS", "foldgraph: every change to a user", ShareOfUsers, n.User("*"))
}
