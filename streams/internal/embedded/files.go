package embedded

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/streams/internal/filestore"
)

var errUnknownFiles = errors.New("this release cannot check or repair the files")

func (d directory) files() filestore.Dir { return filestore.Dir(d) }

// ownServerIfUnknown is what [settings.Server] is while this program serves a store.
func ownServerIfUnknown() string {
	if filestore.Knows(server.VERSION) {
		return ""
	}
	return server.VERSION
}

// checkServerIsKnown refuses files that an unknown server has written, or is about to.
// A program that imports foldgraph can be built with a later one.
func (d directory) checkServerIsKnown() error {
	stored, err := d.settings()
	if err != nil {
		return err
	}
	for _, version := range []string{server.VERSION, stored.Server} {
		if version != "" && !filestore.Knows(version) {
			return fmt.Errorf("%w of nats-server %s, which serves %s or did so last", errUnknownFiles, version, d)
		}
	}
	return nil
}

// checkFiles returns the first damage. The files of an unknown server pass, with a warning.
func (s *Supervisor) checkFiles(depth filestore.Depth) error {
	err := s.dir.checkServerIsKnown()
	if errors.Is(err, errUnknownFiles) {
		s.cfg.Logger.Warn("the store's files are not checked for damage", zap.Error(err))
		return nil
	}
	if err != nil {
		return err
	}
	return s.dir.files().Check(depth)
}

// CheckFiles reads every block while the server runs, and returns the first damage.
func (s *Supervisor) CheckFiles() error {
	if s.checkFiles(filestore.All) == nil {
		return nil
	}
	return s.checkFiles(filestore.All) // the server may have been rewriting a block
}

// Originals returns the directory in which repairs have kept the original files, or "".
func (s *Supervisor) Originals() string { return s.dir.files().Originals() }

// Repair drops what is damaged from a store that no process has open, and returns it.
func Repair(dir string) ([]*filestore.Damage, error) {
	d := directory(dir)
	if err := d.checkIsStore(); err != nil {
		return nil, err
	}
	lock := d.newLock()
	defer lock.Close()
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another process has %s open; stop it first", d)
	}
	if err := d.checkServerIsKnown(); err != nil {
		return nil, err
	}
	stored, err := d.settings()
	if err != nil {
		return nil, err
	}
	if err := d.dropUnsynced(stored); err != nil { // a repair leaves the store as if it had been closed
		return nil, err
	}
	return d.files().Repair()
}
