package streams

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/link"
)

const (
	// noLimit stands in for the server's own limit, which cannot change while it runs.
	noLimit = math.MaxInt64 / 8
	// A store is full while its disk still has reserveBytes free, or an eighth of
	// a small one, since a server that fails a write refuses all others too.
	reserveBytes = 64 << 20
	// The ballast is given up on a disk that something else has filled, so that
	// the store can still be opened, read and deleted from.
	ballastFile  = filePrefix + "ballast"
	ballastBytes = 256 << 10
	// tightBytes is the room below which no atomic batches are sent. A server that
	// reaches its limit within one stores a part of it, and does not answer.
	tightBytes = 8 * windowBytes

	tendEvery = time.Second
	// failedFor is how long a store counts as full after a write to its files has failed.
	failedFor = 5 * time.Second

	// subjectRoom asks the owner to let a tombstone into a full store.
	subjectRoom    = "_FOLDGRAPH.room"
	tombstoneBytes = 16 << 10
	tombstoneTries = 10
)

// tend looks after a server until it has stopped.
func (e *embedded) tend(srv *server.Server, log *serverLog, stop <-chan struct{}) {
	tick := time.NewTicker(tendEvery)
	defer tick.Stop()
	for {
		select {
		case <-stop:
			return
		case <-tick.C:
		}
		e.mu.Lock()
		switch {
		case e.server != srv:
		case log.failedWrite.Load(): // only a restart clears it, and the next dial makes one
			e.failedAt = time.Now()
			e.stop()
		default:
			e.setLimit(srv, 0)
			e.noteFiles()
		}
		e.mu.Unlock()
	}
}

// noteFiles keeps the inventory current, for the case of a crash. A lazy server's
// files would be behind it after every power cut.
func (e *embedded) noteFiles() {
	if e.lazy.Load() {
		return
	}
	if files, err := e.dir.takeInventory(e.files); err == nil && !files.equal(e.files) && e.dir.replace(openFile, files) == nil {
		e.files = files
	}
}

// setLimit fits the server's limit to the disk and the configuration, and leaves
// it at least some room. The caller holds the mutex.
func (e *embedded) setLimit(srv *server.Server, atLeast int64) {
	account := srv.GlobalAccount()
	used := int64(min(account.JetStreamUsage().Store, noLimit))
	room := e.dir.room()
	if limit := e.maxBytes.Load(); limit > 0 {
		room = min(room, limit-used)
	}
	if time.Since(e.failedAt) < failedFor {
		room = 0
	}
	e.tight.Store(room < tightBytes)
	err := account.UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": {
		MaxStore:  max(min(used+max(room, atLeast), noLimit/4), 1),
		MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1, MemoryMaxStreamBytes: -1, StoreMaxStreamBytes: -1,
	}})
	if err != nil {
		e.cfg.Logger.Warn("cannot set the store's limit", zap.Error(err))
	}
}

// room returns how much more the disk should be given, and minds the ballast.
func (d directory) room() int64 {
	free, size, known := diskSpace(string(d))
	if !known {
		return noLimit
	}
	room, ballast := free-min(size/8, reserveBytes), d.path(ballastFile)
	if free < ballastBytes {
		_ = os.Remove(ballast) // it may be gone already
	} else if _, err := os.Stat(ballast); err != nil && room > 2*ballastBytes {
		_ = os.WriteFile(ballast, make([]byte, ballastBytes), 0o600) // the store works without
	}
	return room
}

// compactsAtOnce reports whether messages should be removed one by one, which
// compacts their blocks. A purge frees only whole blocks, and leaves the rest to
// a server that runs for minutes. Compacting needs room for half a block.
func (d directory) compactsAtOnce() bool {
	free, _, known := diskSpace(string(d))
	return known && free > blockBytes/2+ballastBytes && free < reserveBytes+tightBytes
}

// grantRoom answers on subjectRoom, if this process is the owner. The room lasts
// until the server is next tended.
func (e *embedded) grantRoom(request *nats.Msg) {
	e.mu.Lock()
	owns := e.server != nil
	if owns {
		e.setLimit(e.server, tombstoneBytes)
	}
	e.mu.Unlock()
	if owns {
		_ = request.Respond(nil) // or it is asked again
	}
}

// commitTombstone commits a deletion that a full store has refused. Nothing is
// purged before its tombstone is stored, so without this no room could be freed.
func (s *Store) commitTombstone(ctx context.Context, stream string, full error, commit func() (uint64, error)) (seq uint64, err error) {
	err = full
	for tries := 0; errors.Is(err, ErrFull) && tries < tombstoneTries; tries++ { // others may take the room
		switch {
		case s.embedded != nil:
			_, err = s.link.Request(ctx, subjectRoom, nil)
		case link.StoreFailed(err, "maximum bytes"):
			err = s.Retry(ctx, func(ctx context.Context) error { return s.raiseLimit(ctx, stream) })
		default:
			return 0, err
		}
		if err != nil && !link.Transient(err) {
			return 0, fmt.Errorf("%w; and no room could be made for a tombstone: %w", full, err)
		}
		seq, err = commit()
	}
	return seq, err
}

// raiseLimit is for good: a stream whose limit is lowered drops its oldest messages.
func (s *Store) raiseLimit(ctx context.Context, name string) error {
	stream, err := s.link.JS.Stream(ctx, name)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if info.Config.MaxBytes <= 0 {
		return nil
	}
	info.Config.MaxBytes += tombstoneBytes
	s.cfg.Logger.Warn("raising a full stream's limit, to store a tombstone", zap.String("stream", name), zap.Int64("bytes", info.Config.MaxBytes))
	_, err = s.link.JS.UpdateStream(ctx, info.Config)
	return err
}
