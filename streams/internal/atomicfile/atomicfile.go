// Package atomicfile replaces files so that a crash leaves the old content or the new.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Windows refuses a rename while another process reads the file.
const (
	renameTries = 50
	renamePause = 5 * time.Millisecond
)

// Write replaces a file that has one writer at a time. It is durable when it returns.
func Write(path string, data []byte) error { return writeVia(path+".new", path, data) }

// WriteShared is [Write] for a file that several processes may write at once.
func WriteShared(path string, data []byte) error {
	return writeVia(path+"."+rand.Text()+".new", path, data)
}

func writeVia(draft, path string, data []byte) error {
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return Rename(draft, path)
}

// Rename renames a file within its directory. It is durable when it returns.
func Rename(from, to string) error {
	err := os.Rename(from, to)
	for tries := 0; err != nil && !errors.Is(err, fs.ErrNotExist) && tries < renameTries; tries++ {
		time.Sleep(renamePause)
		err = os.Rename(from, to)
	}
	if err != nil {
		return err
	}
	SyncDir(filepath.Dir(to))
	return nil
}

// SyncDir makes the names in a directory durable.
func SyncDir(path string) {
	dir, err := os.Open(path)
	if err == nil {
		_ = dir.Sync() // Windows cannot, and need not
		dir.Close()
	}
}
