package streams

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/zap"
)

const (
	// recentBytes is how much of a stream's end is checked at every start.
	recentBytes = blockBytes
	// damagedDir keeps the originals of the files that a repair has changed.
	damagedDir = filePrefix + "damaged"
)

// Damage is a loss in the files of an embedded store. It matches [ErrDamaged].
type Damage struct {
	File  string `json:"file"`
	Cause string `json:"cause"`

	stream string
	block  int // 0 unless rewriting that block mends it
	fatal  bool
}

func (d *Damage) Error() string {
	next := "restore a backup, or run `engine repair` to go on without what is lost"
	if d.fatal {
		next = "restore it from a backup"
	}
	return fmt.Sprintf("%v: %s: %s; %s", ErrDamaged, d.File, d.Cause, next)
}

// Unwrap returns [ErrDamaged].
func (d *Damage) Unwrap() error { return ErrDamaged }

// inspection looks for damage in a directory.
type inspection struct {
	dir    directory
	last   inventory
	closed bool // no server has run since last was taken
	whole  bool // read every block
	found  []*Damage
}

func (d directory) inspect(whole bool) ([]*Damage, error) {
	if err := d.mayInspect(); err != nil {
		return nil, err
	}
	in := inspection{dir: d, whole: whole}
	in.last, in.closed = d.lastInventory()
	now, err := d.takeInventory(in.last)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(in.last)) {
		if _, present := now[name]; !present {
			in.found = append(in.found, &Damage{File: d.streamPath(name), Cause: "the stream is missing", stream: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if err := in.stream(name, now[name]); err != nil {
			return nil, err
		}
	}
	return in.found, nil
}

// check returns the first damage. Files that it cannot judge pass, with a warning.
func (d directory) check(whole bool, log *zap.Logger) error {
	found, err := d.inspect(whole)
	if len(found) > 0 {
		return found[0]
	}
	if errors.Is(err, errUnknownFiles) {
		log.Warn("the store's files are not checked for damage", zap.Error(err))
		return nil
	}
	return err
}

func (in *inspection) stream(name string, now streamFiles) error {
	path, before, blocks := in.dir.streamPath(name), in.last[name], now.newestFirst()
	if inUse := len(blocks) > 1 || len(blocks) == 1 && now.Blocks[blocks[0]].Size > 0; inUse && !soundSettings(path) {
		in.found = append(in.found, &Damage{File: filepath.Join(path, "meta.inf"), Cause: "it does not match meta.sum", fatal: true})
	}
	// Without its index, the server reads every block too.
	whole, read := in.whole || !in.closed || now.Index != before.Index, int64(0)
	for i, index := range blocks {
		mark := now.Blocks[index]
		if whole || read < recentBytes || mark != before.Blocks[index] {
			if err := in.block(name, index, i == 0); err != nil {
				return err
			}
		}
		read += mark.Size
	}
	for _, index := range before.newestFirst() {
		// A running server compacts and removes blocks, but its last one only grows.
		mayShrink := !in.closed && len(blocks) > 0 && index < blocks[0]
		if had, has := before.Blocks[index].Size, now.Blocks[index].Size; has < had && !mayShrink {
			in.shortened(name, index, had, has)
		}
	}
	return nil
}

func (in *inspection) shortened(name string, index int, had, has int64) {
	cause := fmt.Sprintf("it had %d bytes and has %d, so its last messages are lost", had, has)
	in.found = append(in.found, &Damage{File: blockPath(in.dir.streamPath(name), index), Cause: cause, stream: name})
}

// block spares a torn end past what was noted, which is a write that a crash has cut.
func (in *inspection) block(name string, index int, isLast bool) error {
	path := in.dir.streamPath(name)
	b, err := readBlock(path, index)
	if errors.Is(err, fs.ErrNotExist) { // a running server has removed it
		return nil
	}
	for _, g := range b.walk(func(int, frame) {}) {
		if !g.torn || !isLast || int64(g.from) < in.last[name].Blocks[index].Size {
			in.found = append(in.found, &Damage{File: blockPath(path, index), Cause: b.describe(g), stream: name, block: index})
		}
	}
	return err
}

// CheckFiles reads every block of an embedded store, and returns the first
// [*Damage]. [Open] reads only those that are recent or have changed. On an
// existing server it does nothing.
func (s *Store) CheckFiles() error {
	if s.embedded == nil {
		return nil
	}
	if err := s.embedded.dir.check(true, s.cfg.Logger); err == nil {
		return nil
	}
	return s.embedded.dir.check(true, s.cfg.Logger) // the server may have been rewriting a block
}

// Repair makes a damaged embedded store usable again, without what it returns as
// lost. Every sound message stays, and the originals of the files that it changes
// are kept in the directory. No process may have the store open.
func Repair(cfg Config) (lost []*Damage, err error) {
	if !cfg.embedded() {
		return nil, errors.New("only an embedded store can be repaired; restore an existing server's streams from a backup")
	}
	d := directory(cfg.Dir)
	if err := d.prepare(false, nil); err != nil {
		return nil, err
	}
	lock := flock.New(d.path(lockFile), flock.SetPermissions(0o600))
	defer lock.Close()
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another process has %s open; stop it first", d)
	}
	if lost, err = d.inspect(true); err != nil || len(lost) == 0 {
		return nil, err
	}
	if at := slices.IndexFunc(lost, func(damage *Damage) bool { return damage.fatal }); at >= 0 {
		return nil, lost[at]
	}
	originals := filepath.Join(d.path(damagedDir), time.Now().UTC().Format("20060102T150405.000"))
	for _, damage := range lost {
		if err := d.mend(damage, originals); err != nil {
			return nil, fmt.Errorf("repair %s: %w", damage.File, err)
		}
	}
	files, err := d.takeInventory(nil)
	if err == nil {
		err = d.replace(closedFile, files)
	}
	return lost, err
}

// mend also drops the stream's index and consumers, which remember what is lost.
func (d directory) mend(damage *Damage, originals string) error {
	stream := d.streamPath(damage.stream)
	err := errors.Join(os.RemoveAll(filepath.Join(stream, "msgs", indexName)), os.RemoveAll(filepath.Join(stream, "obs")))
	if err != nil || damage.block == 0 {
		return err
	}
	b, err := readBlock(stream, damage.block)
	if err != nil {
		return err
	}
	var sound []byte
	if gaps := b.walk(func(at int, f frame) { sound = append(sound, b.data[at:at+f.size]...) }); len(gaps) == 0 {
		return nil // mended along with its first gap
	}
	if err := os.MkdirAll(originals, 0o700); err != nil {
		return err
	}
	name := filepath.Base(damage.File)
	if err := directory(originals).write(damage.stream+"-"+name, b.data); err != nil {
		return err
	}
	return directory(filepath.Dir(damage.File)).write(name, sound)
}
