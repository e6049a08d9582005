package index

import (
	"context"
	"errors"
	"math"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/streams"
)

// batchRecords is how many records one transaction takes at most.
const batchRecords = 5000

// ErrMoved means that another process has changed a [Database] since its cursor was read.
var ErrMoved = errors.New("another process has moved the cursor")

// Database holds the [Tables], and the place in the log that their rows are of.
type Database interface {
	// Cursor is empty while the tables are.
	Cursor(ctx context.Context) (feed.Cursor, error)
	// Apply makes a batch's changes and moves the cursor, in one transaction. It fails
	// with [ErrMoved] unless the cursor is from.
	Apply(ctx context.Context, from, to feed.Cursor, batch *Batch) error
}

// Copier brings a database up to date with a store's log. Rows of another log are
// replaced. It is not safe for concurrent use, and may be used again after an error.
type Copier struct {
	store *streams.Store
	db    Database
	feed  *feed.Feed // is kept for its folds
}

// NewCopier reads and writes nothing yet.
func NewCopier(store *streams.Store, db Database) *Copier { return &Copier{store: store, db: db} }

// CatchUp copies all that the log has now.
func (c *Copier) CatchUp(ctx context.Context) error {
	_, err := c.copy(ctx, math.MaxInt)
	return err
}

// Advance copies one batch, and reports whether the log may have more.
func (c *Copier) Advance(ctx context.Context) (more bool, _ error) { return c.copy(ctx, 1) }

func (c *Copier) copy(ctx context.Context, batches int) (more bool, _ error) {
	for {
		stored, err := c.db.Cursor(ctx)
		if err != nil {
			return false, err
		}
		more, err = c.copyFrom(ctx, stored, batches)
		if errors.Is(err, feed.ErrForeignCursor) {
			c.feed = nil
			err = c.db.Apply(ctx, stored, "", &Batch{Restart: true, Erased: true})
			if err == nil {
				continue
			}
		}
		if !errors.Is(err, ErrMoved) {
			return more, err
		}
	}
}

func (c *Copier) copyFrom(ctx context.Context, stored feed.Cursor, batches int) (more bool, err error) {
	if c.feed == nil || c.feed.Cursor() != stored {
		c.feed, err = feed.Open(c.store, stored)
		if err != nil { // what is no cursor is not of this log either
			return false, feed.ErrForeignCursor
		}
	}
	batch, records := new(Batch), 0
	commit := func() error {
		from, full := stored, batch
		stored, batch, records = c.feed.Cursor(), new(Batch), 0
		if stored == from {
			return nil
		}
		return c.db.Apply(ctx, from, stored, full)
	}
	for entry, err := range c.feed.CatchUp(ctx) {
		if err != nil {
			return false, err
		}
		batch.addEntry(entry)
		records++
		if records < batchRecords {
			continue
		}
		batches--
		if err := commit(); err != nil || batches == 0 {
			return true, err
		}
	}
	return false, commit()
}

func (b *Batch) addEntry(e *feed.Entry) {
	switch {
	case e.Err == nil:
		b.Add(e.ID, e.Effects, e.Thread.Thread)
	case e.ID != "":
		var header *events.Header
		if e.Record != nil {
			header = &e.Record.Header
		}
		b.AddDamaged(e.ID, header, e.Err)
	}
}
