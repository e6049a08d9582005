package backup

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// Backup is one whose files have been checked.
type Backup struct {
	Manifest
	CallbackKey string // may be ""
	// Plan has the few items that say what becomes of others.
	Plan []streams.Item

	dir string
}

// Open reads a backup to its end, and refuses one that is not whole.
func Open(ctx context.Context, dir string) (*Backup, error) {
	b := &Backup{dir: dir}
	err := b.check(ctx)
	if err != nil && ctx.Err() == nil {
		return nil, refusal.WrongCall("%w", err)
	}
	return b, err
}

func (b *Backup) check(ctx context.Context) (err error) {
	b.Manifest, err = readManifest(b.dir)
	if err != nil {
		return err
	}
	for name := range b.Files {
		if name != itemsFile && name != CallbackKeyFile {
			return damaged(b.dir, manifestFile, errors.New("it names a file that no backup has"))
		}
	}
	if want := b.Files[CallbackKeyFile]; want != "" {
		data, err := os.ReadFile(filepath.Join(b.dir, CallbackKeyFile))
		if err == nil && events.DigestOf(data) != want {
			err = errAltered
		}
		if err != nil {
			return damaged(b.dir, CallbackKeyFile, err)
		}
		b.CallbackKey = strings.TrimSpace(string(data))
	}
	return b.Each(ctx, func(item streams.Item) error {
		if item.Type == streams.ItemOmit || item.Type == streams.ItemNoticeDue {
			b.Plan = append(b.Plan, item)
		}
		return nil
	})
}

var errAltered = errors.New("it does not match its digest in the manifest")

// Each passes on the items in order. It checks the file again, which may have changed since [Open].
func (b *Backup) Each(ctx context.Context, take func(streams.Item) error) error {
	file, err := os.Open(filepath.Join(b.dir, itemsFile))
	if err != nil {
		return damaged(b.dir, itemsFile, err)
	}
	defer file.Close()
	sum := sha256.New()
	unzipped, err := gzip.NewReader(io.TeeReader(file, sum))
	if err != nil {
		return damaged(b.dir, itemsFile, err)
	}
	for lines := json.NewDecoder(unzipped); ctx.Err() == nil; {
		var item streams.Item
		err := lines.Decode(&item)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damaged(b.dir, itemsFile, err)
		}
		if err := take(item); err != nil {
			return err
		}
	}
	if ctx.Err() == nil && events.Digest(hex.EncodeToString(sum.Sum(nil))) != b.Files[itemsFile] {
		return damaged(b.dir, itemsFile, errAltered)
	}
	return ctx.Err()
}
