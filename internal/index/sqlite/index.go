// Package sqlite is the index in SQLite. A process that keeps the index writes its file.
// Any other only reads that, and holds in memory the threads that have changed since.
package sqlite

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/streams"
)

// DefaultTimeout is how long a user's SQL may run.
const DefaultTimeout = 10 * time.Second

// Options are an index's settings, which all have defaults.
type Options struct {
	// File is by default in the directory of an embedded store. Any other then has its index in memory.
	File    string
	Timeout time.Duration // of a user's SQL, after catching up
}

// Opener gives an engine its index.
func Opener(options Options) index.Opener {
	return func(source views.Source, logger *zap.Logger) index.Index {
		x := &sqliteIndex{
			source: source, logger: logger, timeout: cmp.Or(options.Timeout, DefaultTimeout),
			turn: make(chan struct{}, 1),
		}
		x.store, _ = source.(*streams.Store)
		if x.store != nil {
			x.file = newFile(options.File, index.DefaultFile(x.store))
		}
		return x
	}
}

type sqliteIndex struct {
	source  views.Source
	store   *streams.Store // nil for an export
	file    *file          // may be nil
	timeout time.Duration
	logger  *zap.Logger
	overdue atomic.Int32 // queries that still run, and that nobody waits for

	turn     chan struct{} // a mutex for the rest, which a context can stop waiting for
	writing  bool          // this process writes the file
	failedAt time.Time     // while it is set, the file is left alone and all is in memory
	closed   bool
	db       *database // nil until it is needed
	copier   *index.Copier
}

// fault is a failure of the database, as opposed to one of the log or of a query.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

func faulty(err error) error {
	if err == nil {
		return nil
	}
	return fault{err}
}

func isFault(err error) bool { return errors.As(err, new(fault)) }

func (x *sqliteIndex) locked(ctx context.Context, do func() error) error {
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if x.closed {
		return streams.ErrClosed
	}
	return do()
}

// ask catches up, and then runs a query, which may be called again.
func (x *sqliteIndex) ask(
	ctx context.Context, query func(*database) (*index.Result, error),
) (result *index.Result, _ error) {
	answer := func() (err error) {
		if x.copier != nil {
			err = x.copier.CatchUp(ctx)
		}
		if err == nil {
			result, err = query(x.db)
		}
		return err
	}
	err := x.locked(ctx, func() error {
		if x.file != nil && x.failedAt.IsZero() {
			if err := x.withFile(ctx, answer); !isFault(err) {
				return err
			}
		}
		return x.inMemory(ctx, answer)
	})
	return result, err
}

// withFile calls use with the file's database. After a fault the file is left alone.
func (x *sqliteIndex) withFile(ctx context.Context, use func() error) (err error) {
	if x.writing {
		err = x.writeFile(ctx, use)
	} else {
		err = x.readFile(ctx, use)
	}
	if isFault(err) {
		x.logger.Warn("the index cannot be used, so queries read the whole log into memory",
			zap.String("file", x.file.path), zap.Error(err))
		x.failedAt = time.Now()
		x.drop()
	}
	return err
}

// writeFile starts again from an empty file, once, if the database fails.
func (x *sqliteIndex) writeFile(ctx context.Context, use func() error) error {
	unlock, err := x.file.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	try := func() error {
		if err := x.file.checkSum(); err != nil {
			return faulty(err)
		}
		if x.db == nil || x.file.replaced() {
			x.drop()
			db, err := openToWrite(x.file)
			if err != nil {
				return faulty(err)
			}
			x.adopt(db)
		}
		err := use()
		if isFault(err) {
			return err
		}
		return cmp.Or(err, faulty(x.file.stampIfChanged()))
	}
	if err = try(); !isFault(err) {
		return err
	}
	x.logger.Warn("building the index again", zap.String("file", x.file.path), zap.Error(err))
	x.drop()
	if err := index.Remove(x.file.path); err != nil {
		return faulty(err)
	}
	return try()
}

func (x *sqliteIndex) readFile(ctx context.Context, use func() error) error {
	if x.file.replaced() {
		x.drop()
	}
	if !x.file.exists() {
		return x.inMemory(ctx, use)
	}
	if err := x.file.checkSum(); err != nil {
		return faulty(err)
	}
	if x.db == nil {
		db, err := openToRead(x.file)
		if err != nil {
			return faulty(err)
		}
		x.adopt(db)
	}
	return x.db.atSnapshot(use)
}

func (x *sqliteIndex) inMemory(ctx context.Context, use func() error) error {
	if x.db != nil {
		return use()
	}
	db, err := openInMemory()
	if err != nil {
		return err
	}
	if x.store == nil {
		batch, err := index.Fold(ctx, x.source)
		if err == nil {
			err = db.Apply(ctx, "", "", batch)
		}
		if err != nil {
			return errors.Join(err, db.close())
		}
	}
	x.adopt(db)
	return use()
}

func (x *sqliteIndex) adopt(db *database) {
	x.db = db
	if x.store != nil {
		x.copier = index.NewCopier(x.store, db)
	}
}

func (x *sqliteIndex) drop() {
	if x.db != nil {
		_ = x.db.close() // all that it holds is derived
	}
	x.db, x.copier = nil, nil
}

func (x *sqliteIndex) Close() error {
	if x.overdue.Load() > 0 { // only commands take users' SQL, so the query ends with its process
		return nil
	}
	x.turn <- struct{}{}
	defer func() { <-x.turn }()
	if x.writing && x.failedAt.IsZero() && x.db != nil {
		x.finish()
	}
	x.drop()
	x.closed = true
	return nil
}
