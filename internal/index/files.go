package index

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/foldgraph/foldgraph/streams"
)

// SumSuffix follows an index's name in that of the file with its checksum.
const SumSuffix = "-sum"

// DefaultFile is where an embedded store has its index. It is empty for any other.
func DefaultFile(store *streams.Store) string {
	if store.Dir() == "" {
		return ""
	}
	return filepath.Join(store.Dir(), "foldgraph.index."+store.Namespace()+".db")
}

// Remove removes an index's files, if there are any. A fold service that keeps them builds them again.
func Remove(file string) error {
	for _, suffix := range []string{SumSuffix, "-wal", "-shm", ""} {
		if err := os.Remove(file + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
