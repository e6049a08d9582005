package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/foldgraph/foldgraph/streams/internal/atomicfile"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

// queuePaths returns where each namespace has its stream of tasks, if it has one. The server does not sync those.
func (d Dir) queuePaths() ([]string, error) {
	last, _ := d.lastInventory()
	truth, err := d.takeInventory(last)
	var paths []string
	for name := range truth {
		if namespace, isLog := strings.CutSuffix(name, "_EVENTS"); isLog {
			paths = append(paths, d.streamPath(layout.NamesOf(strings.ToLower(namespace)).TaskStream()))
		}
	}
	return paths, err
}

// DropQueues removes the task queues, which a fold service makes again from the log.
func (d Dir) DropQueues() error {
	paths, err := d.queuePaths()
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	if err != nil {
		return fmt.Errorf("remove the task queues, which were not closed: %w", err)
	}
	atomicfile.SyncDir(d.streamPath(""))
	return nil
}

func (d Dir) syncQueues() error {
	paths, err := d.queuePaths()
	for _, path := range paths {
		err = errors.Join(err, filepath.WalkDir(path, syncEntry))
	}
	return err
}

func syncEntry(path string, entry fs.DirEntry, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case entry.IsDir():
		atomicfile.SyncDir(path)
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) { // the server removes purged files in the background
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
