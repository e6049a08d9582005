package streams

import "github.com/foldgraph/foldgraph/events"

// UserKeys returns the keyspace of users, which keeps every change.
func (s *Store) UserKeys() *Keyspace {
	return &Keyspace{store: s, config: s.names.UserConfig(s.shape())}
}

// UserKey is a user's key in [Store.UserKeys], by the hash of their name. With "*" it matches every user.
func (s *Store) UserKey(name events.Key) string { return s.names.User(name) }
