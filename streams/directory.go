package streams

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/link"
)

const (
	filePrefix   = "foldgraph."
	settingsFile = filePrefix + "json"  // marks a store, and outlives its owners
	lockFile     = filePrefix + "lock"  // whoever holds it serves the store
	ownerFile    = filePrefix + "owner" // where the holder listens
	serverDir    = "jetstream"          // the server's own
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
}

// owner says how to reach, and recognise, the server that holds the lock.
type owner struct {
	Address  string `json:"address"`
	ServerID string `json:"server_id"`
}

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

// prepare makes sure that d is a store or, if create is set, may become one.
func (d directory) prepare(create bool, log *zap.Logger) error {
	// The settings are written before the server's files, so they are looked for after.
	_, serverErr := os.Stat(d.path(serverDir))
	if _, err := d.settings(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case serverErr == nil:
		return fmt.Errorf("%s %w: it has a %s directory but no %s, so it belongs to another NATS server or is a partial backup; choose another directory",
			d, ErrUnfit, serverDir, settingsFile)
	case !create:
		return fmt.Errorf("%w in %s", ErrNoStore, d)
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return fmt.Errorf("read the data directory: %w", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != serverDir && !strings.HasPrefix(name, filePrefix) {
			// Its permissions are not ours to change. What we put in it is owner-only.
			log.Warn("creating a store in a directory that holds other files; a directory of its own is easier to back up and remove",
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
	if s.Format > events.Format {
		return s, newerStore(string(d), s.Format)
	}
	if err != nil || s.Format < 1 || s.Token == "" {
		return s, fmt.Errorf("%s %w: its %s is damaged or belongs to something else; restore it, or choose another directory",
			d, ErrUnfit, settingsFile)
	}
	return s, nil
}

// settingsOrNew is for the holder of the lock.
func (d directory) settingsOrNew(lazy bool) (settings, error) {
	s, err := d.settings()
	if errors.Is(err, fs.ErrNotExist) {
		s = settings{Format: events.Format, Token: rand.Text(), LazySync: lazy}
		err = d.save(s)
	}
	return s, err
}

// save has a draft of its own, since a process that does not hold the lock may call it too.
func (d directory) save(s settings) error {
	return d.writeVia(settingsFile+"."+rand.Text()+".new", settingsFile, append(link.Encode(s), '\n'))
}

func (d directory) replace(name string, files inventory) error {
	return d.write(name, link.Encode(files))
}

// write replaces a file whole, so that a crash leaves the old or the new.
func (d directory) write(name string, data []byte) error { return d.writeVia(name+".new", name, data) }

func (d directory) writeVia(draft, name string, data []byte) error {
	file, err := os.OpenFile(d.path(draft), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(d.path(draft)))
	}
	return d.rename(draft, name)
}

// rename is durable when it returns.
func (d directory) rename(from, to string) error {
	for tries := 0; ; tries++ { // Windows refuses while another process reads the file
		if err := os.Rename(d.path(from), d.path(to)); err == nil {
			break
		} else if tries == 50 || errors.Is(err, fs.ErrNotExist) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	if dir, err := os.Open(string(d)); err == nil {
		_ = dir.Sync() // Windows cannot, and need not
		dir.Close()
	}
	return nil
}

func (d directory) owner() (o owner, err error) {
	data, err := os.ReadFile(d.path(ownerFile))
	if err != nil {
		return o, err
	}
	return o, json.Unmarshal(data, &o)
}

// announce needs no care: a reader that finds half a file tries again.
func (d directory) announce(o owner) error {
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return os.WriteFile(d.path(ownerFile), data, 0o600)
}

func newerStore(place string, format int) error {
	return fmt.Errorf("the store in %s was %w: it has format %d, and this release reads up to %d; upgrade foldgraph",
		place, events.ErrNewerFormat, format, events.Format)
}
