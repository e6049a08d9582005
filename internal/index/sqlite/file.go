package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/foldgraph/foldgraph/internal/index"
)

const (
	lockSuffix   = "-lock"
	lockPoll     = 10 * time.Millisecond
	lockPatience = 30 * time.Second
	// applicationID is the mark of an index, at its place in SQLite's header.
	applicationID       = "fgix"
	applicationIDOffset = 68
)

// file is an index on disk. Several processes may write it, and take turns.
type file struct {
	path      string
	isDefault bool
	opened    fs.FileInfo // of what was at the path when it was last opened, or nil
	checked   string      // the sum and the stamp that [file.checkSum] last accepted
}

// newFile returns nil if there is no path.
func newFile(given, byDefault string) *file {
	path := cmp.Or(given, byDefault)
	if path == "" {
		return nil
	}
	if absolute, err := filepath.Abs(path); err == nil { // otherwise opening it says what is wrong
		path = absolute
	}
	return &file{path: path, isDefault: given == ""}
}

// uri keeps a ? or a % in the path from being read as an option.
func (f *file) uri(options string) string {
	path := "/" + strings.TrimPrefix(filepath.ToSlash(f.path), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String()
}

func (f *file) exists() bool {
	info, err := os.Stat(f.path)
	return err == nil && info.Size() > 0
}

// replaced reports whether the path leads to another file than was opened, or to none any more.
func (f *file) replaced() bool {
	info, err := os.Stat(f.path)
	if f.opened == nil {
		return err == nil && info.Size() > 0
	}
	if err == nil && os.SameFile(info, f.opened) && info.Size() > 0 {
		return false
	}
	f.opened = nil
	return true
}

// isOurs keeps a mistaken path from costing the user a file. An index that is damaged
// beyond recognition is known by its lock.
func (f *file) isOurs() bool {
	if _, err := os.Stat(f.path + lockSuffix); err == nil || f.isDefault || !f.exists() {
		return true
	}
	in, err := os.Open(f.path)
	if err != nil {
		return false
	}
	defer in.Close()
	mark := make([]byte, len(applicationID))
	_, err = in.ReadAt(mark, applicationIDOffset)
	return err == nil && string(mark) == applicationID
}

// lock waits for this process's turn to write.
func (f *file) lock(ctx context.Context) (unlock func(), _ error) {
	if !f.isOurs() {
		return nil, faulty(errors.New("the file is no index, and is left as it is; remove it, or name another"))
	}
	patient, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(f.path+lockSuffix, flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(patient, lockPoll); err != nil {
		return nil, cmp.Or(context.Cause(ctx), faulty(fmt.Errorf("taking its lock: %w", err)))
	}
	return func() { _ = lock.Close() }, nil
}

// create makes an empty file that only its owner can read, without what an earlier one has left.
func (f *file) create() error {
	if err := index.Remove(f.path); err != nil {
		return err
	}
	return os.WriteFile(f.path, nil, 0o600)
}

// removeOther removes the index at a path, if there is one and it is not this one.
func (f *file) removeOther(path string) error {
	other, err := os.Stat(path)
	if err != nil {
		return unlessMissing(err)
	}
	if own, err := os.Stat(f.path); err == nil && os.SameFile(own, other) {
		return nil
	}
	return index.Remove(path)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
