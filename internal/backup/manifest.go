// Package backup keeps the items of a store in a directory, and reads them back.
//
// The manifest is written last and holds the digests of the other files, so a
// backup that was cut short or changed is never taken for a whole one.
package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/foldgraph/foldgraph/events"
)

const (
	manifestFile = "manifest.json"
	itemsFile    = "items.jsonl.gz"
	// CallbackKeyFile holds the key of an embedded store's callbacks, if it has one.
	CallbackKeyFile = "callback-key"
)

// Manifest describes a whole backup.
type Manifest struct {
	Format int         `json:"v"`    // of what is stored
	Time   events.Time `json:"time"` // when it began
	// Files has the SHA-256 of each other file.
	Files map[string]events.Digest `json:"files"`
}

func readManifest(dir string) (m Manifest, _ error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%s has no %s, so it is no backup, or one that did not finish", dir, manifestFile)
	}
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(data, &m)
	if m.Format > events.Format {
		return m, fmt.Errorf("the backup in %s was %w: it has format %d, and this release reads up to %d; "+
			"upgrade foldgraph", dir, events.ErrNewerFormat, m.Format, events.Format)
	}
	if err != nil || m.Format < 1 || m.Files[itemsFile] == "" {
		return m, damaged(dir, manifestFile, errors.New("it cannot be read"))
	}
	return m, nil
}

func damaged(dir, file string, cause error) error {
	return fmt.Errorf("the backup is damaged: %s: %w; use another copy", filepath.Join(dir, file), cause)
}
