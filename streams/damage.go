package streams

import (
	"errors"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/embedded"
	"github.com/foldgraph/foldgraph/streams/internal/filestore"
)

// Damage is a loss in the files of an embedded store. It matches [ErrDamaged].
type Damage = filestore.Damage

// CheckFiles reads every block of an embedded store, and returns the first
// [*Damage]. [Open] reads only those that are recent or have changed. On an
// existing server it does nothing.
func (s *Store) CheckFiles() error {
	if s.embedded == nil {
		return nil
	}
	return s.embedded.CheckFiles()
}

// Repaired returns when a [Repair] last dropped anything from an embedded store, or zero.
func (s *Store) Repaired() events.Time {
	if s.embedded == nil {
		return 0
	}
	return max(0, events.TimeOf(s.embedded.Repaired()))
}

// Repair makes a damaged embedded store usable again, without what it returns as
// lost. Every valid message stays, and the originals of the files that it changes
// are kept in the directory. No process may have the store open.
func Repair(cfg Config) (lost []*Damage, err error) {
	if !cfg.embedded() {
		return nil, errors.New("only an embedded store can be repaired; " +
			"restore an existing server's streams from a backup")
	}
	return embedded.Repair(cfg.Dir)
}
