package filestore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/streams/internal/atomicfile"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

const (
	// ServerDir is the server's own directory within a store's.
	ServerDir = "jetstream"
	indexName = "index.db"

	// The inventory's file has one name while a server may change the files, and another after.
	openFile   = "foldgraph.open"
	closedFile = "foldgraph.closed"
)

// Dir is the directory of an embedded store. Only the holder of its lock may change it.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

var truthName = regexp.MustCompile(`_(EVENTS(_\d+)?|DATA|MEMORY|TRIGGERS|USERS|LEDGER)$`)

// inventory lists the files of the streams that hold the truth, by stream.
type inventory map[string]streamFiles

type streamFiles struct {
	Index  fileMark         `json:"index"`
	Blocks map[int]fileMark `json:"blocks"`
}

type fileMark struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

// newestFirst returns the numbers of the blocks.
func (f streamFiles) newestFirst() []int {
	indexes := slices.Sorted(maps.Keys(f.Blocks))
	slices.Reverse(indexes)
	return indexes
}

func (i inventory) equal(other inventory) bool {
	return maps.EqualFunc(i, other, func(a, b streamFiles) bool {
		return a.Index == b.Index && maps.Equal(a.Blocks, b.Blocks)
	})
}

func (d Dir) streamPath(name string) string {
	return filepath.Join(string(d), ServerDir, "$G", "streams", name)
}

// settingsOf is empty if the server has not written them yet.
func (d Dir) settingsOf(stream string) []byte {
	settings, _ := os.ReadFile(filepath.Join(d.streamPath(stream), "meta.inf"))
	return settings
}

// isHalfRestored reports whether a stream of the truth is of a restore that has not finished.
// A repeat of that restore deletes it, which is no loss.
func (d Dir) isHalfRestored(stream string) bool {
	first := truthName.ReplaceAllString(stream, "_EVENTS")
	return bytes.Contains(d.settingsOf(first), []byte(strconv.Quote(layout.MetaRestoring)))
}

// takeInventory leaves out the streams that may shrink: those of other programs, and those that are half restored.
func (d Dir) takeInventory(earlier inventory) (inventory, error) {
	streams, err := readDirIfAny(d.streamPath(""))
	found := inventory{}
	for _, stream := range streams {
		name := stream.Name()
		if !truthName.MatchString(name) || d.isHalfRestored(name) {
			continue
		}
		_, known := earlier[name]
		if !known && !bytes.Contains(d.settingsOf(name), []byte(`"description":"foldgraph`)) {
			continue
		}
		found[name], err = listFiles(d.streamPath(name))
		if err != nil {
			break
		}
	}
	return found, err
}

func listFiles(stream string) (streamFiles, error) {
	files := streamFiles{Blocks: map[int]fileMark{}}
	entries, err := readDirIfAny(filepath.Join(stream, "msgs"))
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) { // a running server has removed it
			continue
		}
		if err != nil {
			return files, err
		}
		mark := fileMark{Size: info.Size(), Modified: info.ModTime().UnixNano()}
		number, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		index, err := strconv.Atoi(number)
		if isBlock && err == nil {
			files.Blocks[index] = mark
		} else if entry.Name() == indexName {
			files.Index = mark
		}
	}
	return files, err
}

func readDirIfAny(path string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// lastInventory returns the stored inventory, or nil if none can be read. It is closed if no server has run since.
func (d Dir) lastInventory() (last inventory, closed bool) {
	for _, name := range []string{closedFile, openFile} {
		var found inventory
		data, err := os.ReadFile(d.path(name))
		if err == nil && json.Unmarshal(data, &found) == nil {
			return found, name == closedFile
		}
	}
	return nil, false
}

func (d Dir) saveInventory(name string, files inventory) error {
	data, err := json.Marshal(files)
	if err != nil {
		return err
	}
	return atomicfile.Write(d.path(name), data)
}

// ForgetHalfRestored takes out of the inventory the streams that it listed before their restore began.
func (d Dir) ForgetHalfRestored() error {
	last, closed := d.lastInventory()
	listed := len(last)
	maps.DeleteFunc(last, func(stream string, _ streamFiles) bool { return d.isHalfRestored(stream) })
	switch {
	case len(last) == listed:
		return nil
	case closed:
		return d.saveInventory(closedFile, last)
	}
	return d.saveInventory(openFile, last)
}

// MarkOpen records that a server is about to change the files. It needs no free space.
func (d Dir) MarkOpen() error {
	err := atomicfile.Rename(d.path(closedFile), d.path(openFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("mark the store as open: %w", err)
	}
	return nil
}

// UpdateInventory records the files as they are now, for the check after a crash.
func (d Dir) UpdateInventory() error {
	last, _ := d.lastInventory()
	files, err := d.takeInventory(last)
	if err != nil || last != nil && files.equal(last) {
		return err
	}
	return d.saveInventory(openFile, files)
}

// MarkClosed records the files that a server has closed.
func (d Dir) MarkClosed() error {
	if err := d.syncQueues(); err != nil {
		return err
	}
	if err := d.UpdateInventory(); err != nil {
		return err
	}
	return os.Rename(d.path(openFile), d.path(closedFile))
}

// Closed reports whether the last server closed its files.
func (d Dir) Closed() bool {
	_, closed := d.lastInventory()
	return closed
}
