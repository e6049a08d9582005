package streams

import (
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// followingBytes bounds what is checked behind one message, and so the wait for it.
	followingBytes = 256 << 20
	// clockSlack is how far a file's time may lag behind that of its last message.
	clockSlack = 20 * time.Millisecond
)

// agedBlock is one that [Open] may not have read. It is checked once, when a read first rests on it.
type agedBlock struct {
	fileMark
	index int

	mu      sync.Mutex
	checked bool
	damage  error
}

// CheckSince looks for damage in the blocks that a stream of an embedded store has filled
// since a message was stored. The server cannot find a message whose subject or length has
// rotted, and gives the one before as its subject's last. The error is a [*Damage].
func (s *Store) CheckSince(stream string, stored time.Time) error {
	if s.embedded == nil {
		return nil
	}
	list, known := s.aged.Load(stream)
	if !known {
		list, _ = s.aged.LoadOrStore(stream, sync.OnceValue(func() []*agedBlock { return s.embedded.dir.agedBlocks(stream) }))
	}
	since, read := stored.Add(-clockSlack).UnixNano(), int64(0)
	for _, b := range list.(func() []*agedBlock)() {
		if b.Modified < since {
			continue
		}
		if err := b.check(s.embedded.dir, stream); err != nil {
			return err
		}
		if read += b.Size; read >= followingBytes {
			break
		}
	}
	return nil
}

// agedBlocks lists them oldest first.
func (d directory) agedBlocks(stream string) (aged []*agedBlock) {
	files, _ := listFiles(d.streamPath(stream)) // the server fails on what cannot be listed
	newer := int64(0)
	for _, index := range files.newestFirst() {
		if newer >= recentBytes {
			aged = append(aged, &agedBlock{fileMark: files.Blocks[index], index: index})
		}
		newer += files.Blocks[index].Size
	}
	slices.Reverse(aged)
	return aged
}

// check remembers what it finds, but not a failure to read.
func (b *agedBlock) check(d directory, stream string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.checked {
		return b.damage
	}
	err := d.checkAged(stream, b.index)
	if err == nil || errors.Is(err, ErrDamaged) {
		b.checked, b.damage = true, err
	}
	return err
}

func (d directory) checkAged(stream string, index int) error {
	in := inspection{dir: d}
	for range 2 { // the server may have been rewriting it
		in.found = nil
		if err := in.block(stream, index, false); err != nil {
			return err
		}
		if len(in.found) == 0 {
			break
		}
	}
	if len(in.found) > 0 {
		return in.found[0]
	}
	return d.firstCut(stream, func(other int) bool { return other == index })
}

// checkCuts finds a block that the server has cut, which it then answers from as if it were whole.
func (s *Store) checkCuts(stream string) error {
	if s.embedded == nil {
		return nil
	}
	return s.embedded.dir.firstCut(stream, func(int) bool { return true })
}

func (d directory) firstCut(stream string, among func(index int) bool) error {
	in := inspection{dir: d}
	in.last, _ = d.lastInventory()
	for at, index := range in.last[stream].newestFirst() {
		if mark := in.last[stream].Blocks[index]; at > 0 && among(index) {
			if size, cut := d.cutTo(stream, index, mark); cut {
				in.shortened(stream, index, mark.Size, size)
				return in.found[0]
			}
		}
	}
	return nil
}

// cutTo reports whether a running server has cut a full block short, as it does when it
// loads one and meets a bad message. A block that it compacts is shorter too, but is a new file.
func (d directory) cutTo(stream string, index int, before fileMark) (size int64, cut bool) {
	now, born, known := markAndBirth(blockPath(d.streamPath(stream), index))
	// A time that was ahead of the clock, as a copy can have, says nothing of which file it was.
	return now.Size, known && now.Size < before.Size && born < before.Modified && before.Modified <= now.Modified
}

// wasCut is cutTo for any block of an inventory. A failed write may shorten the newest.
func (d directory) wasCut(stream string, index int, before streamFiles) bool {
	_, cut := d.cutTo(stream, index, before.Blocks[index])
	return cut && index < before.newestFirst()[0]
}

// keepCuts leaves the marks of blocks that were cut as they were, so that the loss stays known.
func (d directory) keepCuts(now, last inventory) inventory {
	for stream, files := range now {
		for at, index := range files.newestFirst() {
			if before := last[stream].Blocks[index]; at > 0 && files.Blocks[index].Size < before.Size && d.wasCut(stream, index, last[stream]) {
				files.Blocks[index] = before
			}
		}
	}
	return now
}
