package filestore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/foldgraph/foldgraph/streams/internal/atomicfile"
)

const (
	// originalsDir keeps the originals of the files that repairs have changed.
	originalsDir = "foldgraph.damaged"
	// repairedFile has the time of the last repair.
	repairedFile = "foldgraph.repaired"
)

// Repair drops what is damaged, and returns it. Every valid message stays. No server may be running.
func (d Dir) Repair() ([]*Damage, error) {
	lost, err := d.findDamage(All)
	if err != nil || len(lost) == 0 {
		return nil, err
	}
	for _, damage := range lost {
		if damage.fatal {
			return nil, damage
		}
	}
	now := time.Now().UTC()
	if err := atomicfile.Write(d.path(repairedFile), []byte(now.Format(time.RFC3339Nano))); err != nil {
		return nil, err
	}
	originals := filepath.Join(d.path(originalsDir), now.Format("20060102T150405.000"))
	for _, damage := range lost {
		if err := d.mend(damage, originals); err != nil {
			return nil, fmt.Errorf("repair %s: %w", damage.File, err)
		}
	}
	files, err := d.takeInventory(nil)
	if err != nil {
		return lost, err
	}
	return lost, d.saveInventory(closedFile, files)
}

// Repaired returns when a repair last dropped anything, or the zero time.
func (d Dir) Repaired() time.Time {
	text, _ := os.ReadFile(d.path(repairedFile)) // most stores have none
	at, _ := time.Parse(time.RFC3339Nano, string(text))
	return at
}

// Originals returns the directory in which repairs have kept the original files, or "" if there are none.
func (d Dir) Originals() string {
	kept, _ := os.ReadDir(d.path(originalsDir)) // what cannot be listed was never written
	if len(kept) == 0 {
		return ""
	}
	return d.path(originalsDir)
}

func (d Dir) mend(damage *Damage, originals string) error {
	stream := d.streamPath(damage.stream)
	// The index and the consumers remember the lost messages. The server makes them again.
	index, consumers := filepath.Join(stream, "msgs", indexName), filepath.Join(stream, "obs")
	err := errors.Join(os.RemoveAll(index), os.RemoveAll(consumers))
	if err != nil || damage.block == 0 {
		return err
	}
	b, err := readBlock(stream, damage.block)
	if err != nil {
		return err
	}
	var valid []byte
	gaps := b.walk(func(at int, f frame) { valid = append(valid, b.data[at:at+f.size]...) })
	if len(gaps) == 0 { // the block was rewritten for an earlier gap
		return nil
	}
	if err := os.MkdirAll(originals, 0o700); err != nil {
		return err
	}
	original := filepath.Join(originals, damage.stream+"-"+filepath.Base(damage.File))
	if err := atomicfile.Write(original, b.data); err != nil {
		return err
	}
	return atomicfile.Write(damage.File, valid)
}
