package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// recentBytes is how much of a stream's end is checked at every start.
const recentBytes = BlockBytes

// Damage is a loss in the files of an embedded store. It matches [link.ErrDamaged].
type Damage struct {
	File  string `json:"file"`
	Cause string `json:"cause"`

	stream string
	block  int  // 0 unless rewriting that block mends it
	fatal  bool // a repair cannot mend it
}

func (d *Damage) Error() string {
	advice := "restore a backup, or run `engine repair` to go on without what is lost"
	if d.fatal {
		advice = "restore it from a backup"
	}
	return fmt.Sprintf("%v: %s: %s; %s", link.ErrDamaged, d.File, d.Cause, advice)
}

// Unwrap returns [link.ErrDamaged].
func (d *Damage) Unwrap() error { return link.ErrDamaged }

// Depth says which blocks a check reads.
type Depth int

// The depths.
const (
	// Recent reads the blocks that are recent or have changed, and all of them after a crash.
	Recent Depth = iota
	// All reads every block.
	All
)

// Check returns the first [*Damage] that it finds.
func (d Dir) Check(depth Depth) error {
	found, err := d.findDamage(depth)
	if len(found) > 0 {
		return found[0]
	}
	return err
}

// checker compares a directory with its last inventory.
type checker struct {
	dir    Dir
	depth  Depth
	last   inventory
	closed bool // no server has run since last was taken
	found  []*Damage
}

func (d Dir) findDamage(depth Depth) ([]*Damage, error) {
	c := checker{dir: d, depth: depth}
	c.last, c.closed = d.lastInventory()
	now, err := d.takeInventory(c.last)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.last)) {
		if _, present := now[name]; !present {
			c.report(Damage{File: d.streamPath(name), Cause: "the stream is missing", stream: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		c.checkSettings(name, now[name])
		if err := c.checkBlocks(name, now[name]); err != nil {
			return nil, err
		}
		c.checkSizes(name, now[name])
	}
	return c.found, nil
}

func (c *checker) report(damage Damage) { c.found = append(c.found, &damage) }

// checkSettings passes a stream that has no data, whose creation a crash may have cut short.
func (c *checker) checkSettings(stream string, now streamFiles) {
	path, blocks := c.dir.streamPath(stream), now.newestFirst()
	hasData := len(blocks) > 1 || len(blocks) == 1 && now.Blocks[blocks[0]].Size > 0
	if hasData && !validSettings(path) {
		c.report(Damage{File: filepath.Join(path, "meta.inf"), Cause: "it does not match meta.sum", fatal: true})
	}
}

func (c *checker) checkBlocks(stream string, now streamFiles) error {
	before := c.last[stream]
	// Without its index, the server reads every block, and so may cut any of them.
	readAll := c.depth == All || !c.closed || now.Index != before.Index
	newerBytes := int64(0)
	for i, index := range now.newestFirst() {
		mark := now.Blocks[index]
		if readAll || newerBytes < recentBytes || mark != before.Blocks[index] {
			if err := c.checkBlock(stream, index, i == 0); err != nil {
				return err
			}
		}
		newerBytes += mark.Size
	}
	return nil
}

func (c *checker) checkBlock(stream string, index int, isLast bool) error {
	path := c.dir.streamPath(stream)
	b, err := readBlock(path, index)
	if errors.Is(err, fs.ErrNotExist) { // a running server has removed it
		return nil
	}
	if err != nil {
		return err
	}
	for _, g := range b.walk(func(int, frame) {}) {
		// A torn end past the inventoried size is a write that a crash cut short, and was never acknowledged.
		cutByCrash := g.torn && isLast && int64(g.from) >= c.last[stream].Blocks[index].Size
		if !cutByCrash {
			c.report(Damage{File: blockPath(path, index), Cause: b.describe(g), stream: stream, block: index})
		}
	}
	return nil
}

func (c *checker) checkSizes(stream string, now streamFiles) {
	before, blocks := c.last[stream], now.newestFirst()
	for _, index := range before.newestFirst() {
		// A running server compacts and removes blocks, but its last one only grows.
		mayShrink := !c.closed && len(blocks) > 0 && index < blocks[0]
		had, has := before.Blocks[index].Size, now.Blocks[index].Size
		if has < had && !mayShrink {
			cause := fmt.Sprintf("it had %d bytes and has %d, so its last messages are lost", had, has)
			c.report(Damage{File: blockPath(c.dir.streamPath(stream), index), Cause: cause, stream: stream})
		}
	}
}
