package backup

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/durable"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Source gives each item of a store to emit.
type Source func(emit func(streams.Item) error) error

// Write makes a backup in a directory that is new or empty. It is on disk when Write returns,
// and only its owner can read it. A failure leaves the directory empty. The key may be "".
func Write(dir string, source Source, callbackKey string) (_ Manifest, err error) {
	if err := makeDir(dir); err != nil {
		return Manifest{}, err
	}
	w := &writer{dir: dir}
	defer func() {
		if err != nil {
			w.removeAll()
		}
	}()
	m := Manifest{Format: events.Format, Time: events.TimeOf(time.Now()), Files: map[string]events.Digest{}}
	m.Files[itemsFile], err = w.create(itemsFile, func(out io.Writer) error { return writeItems(out, source) })
	if err == nil && callbackKey != "" {
		m.Files[CallbackKeyFile], err = w.create(CallbackKeyFile, func(out io.Writer) error {
			_, err := fmt.Fprintln(out, callbackKey)
			return err
		})
	}
	if err != nil {
		return Manifest{}, err
	}
	_, err = w.create(manifestFile, func(out io.Writer) error { return json.NewEncoder(out).Encode(m) })
	return m, err
}

func makeDir(dir string) error {
	if err := durable.MakeDir(dir); err != nil {
		return refusal.WrongCall("the directory of the backup: %w", err)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return refusal.WrongCall("the directory of the backup: %w", err)
	}
	if len(entries) > 0 {
		return refusal.WrongCall("%s is not empty: it holds %q; give each backup a new directory",
			dir, entries[0].Name())
	}
	_ = os.Chmod(dir, 0o700) // it may be another user's, and the files are private by themselves
	return nil
}

func writeItems(out io.Writer, source Source) error {
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // only an unknown level fails
	lines := json.NewEncoder(zipped)
	if err := source(func(item streams.Item) error { return lines.Encode(item) }); err != nil {
		return err
	}
	return zipped.Close()
}

type writer struct {
	dir     string
	created []string
}

// create fails if the file exists, as when two backups go to one directory.
func (w *writer) create(name string, fill func(io.Writer) error) (events.Digest, error) {
	path := filepath.Join(w.dir, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	w.created = append(w.created, path)
	sum := sha256.New()
	buffered := bufio.NewWriter(io.MultiWriter(file, sum))
	err = fill(buffered)
	if err == nil {
		err = errors.Join(buffered.Flush(), file.Sync(), durable.SyncDir(w.dir))
	}
	return events.Digest(hex.EncodeToString(sum.Sum(nil))), errors.Join(err, file.Close())
}

func (w *writer) removeAll() {
	for _, path := range w.created {
		_ = os.Remove(path) // what remains has no manifest that fits it
	}
}
