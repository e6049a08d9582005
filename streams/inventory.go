package streams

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
)

// An inventory is kept outside the server's files, to tell what has gone missing
// from them. Its name says whether a server may have changed them since.
const (
	closedFile = filePrefix + "closed"
	openFile   = filePrefix + "open"
	indexName  = "index.db"
)

var truthName = regexp.MustCompile(`_(EVENTS(_\d+)?|DATA|MEMORY|TRIGGERS)$`)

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
	return maps.EqualFunc(i, other, func(a, b streamFiles) bool { return a.Index == b.Index && maps.Equal(a.Blocks, b.Blocks) })
}

func (d directory) streamPath(name string) string {
	return filepath.Join(string(d), serverDir, "$G", "streams", name)
}

// takeInventory leaves out the streams of other programs, whose files may shrink.
func (d directory) takeInventory(earlier inventory) (inventory, error) {
	streams, err := readDirIfAny(d.streamPath(""))
	found := inventory{}
	for _, stream := range streams {
		name := stream.Name()
		if !truthName.MatchString(name) {
			continue
		}
		if _, known := earlier[name]; !known {
			settings, _ := os.ReadFile(filepath.Join(d.streamPath(name), "meta.inf")) // it may not be written yet
			if !bytes.Contains(settings, []byte(`"description":"foldgraph`)) {
				continue
			}
		}
		if found[name], err = listFiles(d.streamPath(name)); err != nil {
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
		} else if err != nil {
			return files, err
		}
		mark := fileMark{Size: info.Size(), Modified: info.ModTime().UnixNano()}
		number, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if index, err := strconv.Atoi(number); isBlock && err == nil {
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

// lastInventory returns none if there is none that can be read.
func (d directory) lastInventory() (last inventory, closed bool) {
	for _, name := range []string{closedFile, openFile} {
		var found inventory
		if data, err := os.ReadFile(d.path(name)); err == nil && json.Unmarshal(data, &found) == nil {
			return found, name == closedFile
		}
	}
	return nil, false
}

// reopen notes that a server is about to change the files. It needs no free space.
func (d directory) reopen() error {
	if err := d.rename(closedFile, openFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("mark the store as open: %w", err)
	}
	return nil
}

// seal records the files that a server has closed. If it cannot, the next owner
// checks them as after a crash.
func (d directory) seal() {
	last, _ := d.lastInventory()
	if files, err := d.takeInventory(last); err == nil && (files.equal(last) && last != nil || d.replace(openFile, files) == nil) {
		_ = os.Rename(d.path(openFile), d.path(closedFile))
	}
}
