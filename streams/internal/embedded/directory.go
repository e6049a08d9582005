package embedded

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams/internal/atomicfile"
	"github.com/foldgraph/foldgraph/streams/internal/filestore"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	filePrefix   = "foldgraph."
	settingsFile = filePrefix + "json"  // marks a store, and outlives its owners
	lockFile     = filePrefix + "lock"  // whoever holds it serves the store
	ownerFile    = filePrefix + "owner" // where the holder listens
)

// directory is the path of an embedded store.
type directory string

// settings are what each owner of a directory hands to the next.
type settings struct {
	Format   int    `json:"format"`
	Token    string `json:"token"`
	Port     int    `json:"port"`
	LazySync bool   `json:"lazy_sync"`
	MaxBytes int64  `json:"max_bytes,omitzero"`
	// Server is the version of the last owner's nats-server, if that owner did not know its files.
	Server string `json:"server,omitzero"`
	// Boot is the last owner's [bootID]. Format 1 has none.
	Boot string `json:"boot,omitzero"`
}

// owner says how to reach, and recognise, the server that holds the lock.
type owner struct {
	Address  string `json:"address"`
	ServerID string `json:"server_id"`
}

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) newLock() *flock.Flock {
	return flock.New(d.path(lockFile), flock.SetPermissions(0o600))
}

// checkIsStore fails with [link.ErrNoStore] if d is no store, and may become one.
func (d directory) checkIsStore() error {
	// A process that creates the store writes the settings before the server's files,
	// so looking in the other order never finds only the files.
	_, serverErr := os.Stat(d.path(filestore.ServerDir))
	if _, err := d.settings(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if serverErr == nil {
		return fmt.Errorf("%s %w: it has a %s directory but no %s, so it belongs to another NATS server "+
			"or is a partial backup; choose another directory", d, link.ErrUnfit, filestore.ServerDir, settingsFile)
	}
	return fmt.Errorf("%w in %s", link.ErrNoStore, d)
}

// create makes the directory, and makes it owner-only unless it holds other files.
func (d directory) create(log *zap.Logger) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return fmt.Errorf("read the data directory: %w", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != filestore.ServerDir && !strings.HasPrefix(name, filePrefix) {
			// Its permissions are not ours to change. What we put in it is owner-only.
			log.Warn("creating a store in a directory that holds other files; "+
				"a directory of its own is easier to back up and remove",
				zap.String("dir", string(d)), zap.String("found", name))
			return nil
		}
	}
	if err := os.Chmod(string(d), 0o700); err != nil {
		log.Warn("cannot make the data directory owner-only", zap.Error(err))
	}
	return nil
}

func (d directory) settings() (settings, error) {
	var s settings
	data, err := os.ReadFile(d.path(settingsFile))
	if err != nil {
		return s, fmt.Errorf("open the data directory: %w", err)
	}
	err = json.Unmarshal(data, &s)
	if err := layout.CheckFormat(string(d), s.Format); err != nil {
		return s, err
	}
	if err != nil || s.Format < 1 || s.Token == "" {
		return s, fmt.Errorf("%s %w: its %s is damaged or belongs to something else; "+
			"restore it, or choose another directory", d, link.ErrUnfit, settingsFile)
	}
	return s, nil
}

// settingsOrNew saves the first settings of a new store. The caller holds the lock.
func (d directory) settingsOrNew(lazy bool) (settings, error) {
	s, err := d.settings()
	if errors.Is(err, fs.ErrNotExist) {
		s = settings{Format: events.Format, Token: rand.Text(), LazySync: lazy}
		err = d.save(s)
	}
	return s, err
}

// save may be called by a process that does not hold the lock.
func (d directory) save(s settings) error {
	return atomicfile.WriteShared(d.path(settingsFile), append(link.Encode(s), '\n'))
}

// MarkFormat records that the store has this release's format.
func (s *Supervisor) MarkFormat() error {
	stored, err := s.dir.settings()
	if err != nil || stored.Format == events.Format {
		return err
	}
	stored.Format = events.Format
	return s.dir.save(stored)
}

func (d directory) owner() (o owner, err error) {
	data, err := os.ReadFile(d.path(ownerFile))
	if err != nil {
		return o, err
	}
	return o, json.Unmarshal(data, &o)
}

// announce need not be atomic: a reader that finds half a file tries again.
func (d directory) announce(o owner) error {
	return os.WriteFile(d.path(ownerFile), link.Encode(o), 0o600)
}
