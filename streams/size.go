package streams

import (
	"context"
	"strings"
)

// Bytes returns the size of the store's streams, for one replica.
func (s *Store) Bytes(ctx context.Context) (bytes uint64, _ error) {
	list := s.js.ListStreams(ctx)
	for info := range list.Info() {
		// Another namespace may share the start of a name, but not of a subject.
		if info.Config.Name == s.names.blobStream() || len(info.Config.Subjects) > 0 && strings.HasPrefix(info.Config.Subjects[0], s.names.prefix) {
			bytes += info.State.Bytes
		}
	}
	return bytes, list.Err()
}
