package sqlite

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"github.com/foldgraph/foldgraph/internal/index"
)

// SQLite does not notice a changed byte in a value, nor an older copy of the file beneath a newer write-ahead
// log. So between its writers' changes a file has a sum beside it: a checksum once it is closed, and until
// then a stamp of its size and time, which costs less.

const stampPrefix = "open "

func (f *file) stamp() (string, error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s%d %d\n", stampPrefix, info.Size(), info.ModTime().UnixNano()), nil
}

func (f *file) checksum() (string, error) {
	in, err := os.Open(f.path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(hash, in)
	return fmt.Sprintf("%d %08x\n", size, hash.Sum32()), err
}

// readSum is empty if there is none.
func (f *file) readSum() (string, error) {
	sum, err := os.ReadFile(f.path + index.SumSuffix)
	return string(sum), unlessMissing(err)
}

func (f *file) writeSum(measure func() (string, error)) error {
	sum, err := measure()
	if err != nil {
		return err
	}
	return os.WriteFile(f.path+index.SumSuffix, []byte(sum), 0o600)
}

// stampIfChanged ends a writer's turn. A sum that is still there stays, or it would hide another program's change.
func (f *file) stampIfChanged() error {
	sum, err := f.readSum()
	if err != nil || sum != "" {
		return err
	}
	return f.writeSum(f.stamp)
}

// checkSum fails if anything but an index's writer has changed the file.
func (f *file) checkSum() error {
	want, err := f.readSum()
	if err != nil || want == "" || !f.exists() {
		return err
	}
	stamp, err := f.stamp()
	if err != nil || want == stamp || want+stamp == f.checked {
		return unlessMissing(err)
	}
	if !strings.HasPrefix(want, stampPrefix) {
		got, err := f.checksum()
		if err != nil {
			return unlessMissing(err)
		}
		if got == want {
			f.checked = want + stamp
			return nil
		}
	}
	now, err := f.readSum()
	if err != nil || now != want { // a writer has begun meanwhile
		return err
	}
	return errors.New("another program has changed it")
}

func (f *file) removeSum() error { return unlessMissing(os.Remove(f.path + index.SumSuffix)) }
