package embedded

import (
	"math"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/streams/internal/filestore"
)

const (
	// RoomSubject is where a process asks the owner to let [RoomBytes] more into a full store.
	RoomSubject = "_FOLDGRAPH.room"
	// RoomBytes is enough for a tombstone.
	RoomBytes = 16 << 10

	// noLimit stands in for the server's own limit, which cannot change while it runs.
	noLimit = math.MaxInt64 / 8
	// A store is full while its disk still has reserveBytes free, or an eighth of
	// a small one, since a server that fails a write refuses all others too.
	reserveBytes = 64 << 20
	// nearlyFullBytes is room for several of the largest batches.
	nearlyFullBytes = 64 << 20
	// The spare file is removed from a disk that something else has filled, so that
	// the store can still be opened, read and deleted from.
	spareFile  = filePrefix + "ballast"
	spareBytes = 256 << 10
	// fullAfterFailure is how long a store counts as full after a write to its files has failed.
	fullAfterFailure = 5 * time.Second
)

// MaxBytes returns the store's size limit, or 0 if it has none.
func (s *Supervisor) MaxBytes() int64 { return s.maxBytes.Load() }

// NearlyFull reports whether this process serves a store whose limit an atomic batch
// could reach. The server would store a part of that batch, and not answer.
func (s *Supervisor) NearlyFull() bool { return s.nearlyFull.Load() }

// ShouldCompact reports whether the disk is so full that messages should be removed one by
// one, which compacts their blocks at once. A purge frees only whole blocks, and the server
// compacts the others minutes later. Compacting needs room for half a block.
func (s *Supervisor) ShouldCompact() bool {
	free, _, known := diskSpace(string(s.dir))
	return known && free > filestore.BlockBytes/2+spareBytes && free < reserveBytes+nearlyFullBytes
}

// setLimit fits the server's limit to the disk and the configuration, and leaves
// it at least minRoom. The caller holds the mutex.
func (s *Supervisor) setLimit(srv *server.Server, minRoom int64) {
	s.dir.keepSpareFile()
	account := srv.GlobalAccount()
	used := int64(min(account.JetStreamUsage().Store, noLimit))
	room := s.dir.room()
	if limit := s.MaxBytes(); limit > 0 {
		room = min(room, limit-used)
	}
	if time.Since(s.failedAt) < fullAfterFailure {
		room = 0
	}
	s.nearlyFull.Store(room < nearlyFullBytes)
	limit := min(used+max(room, minRoom), noLimit/4)
	err := account.UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": {
		MaxStore:  max(limit, 1),
		MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1,
		MemoryMaxStreamBytes: -1, StoreMaxStreamBytes: -1,
	}})
	if err != nil {
		s.cfg.Logger.Warn("cannot set the store's limit", zap.Error(err))
	}
}

// grantRoom answers on [RoomSubject], if this process is the owner. The room lasts
// until the monitor next sets the limit.
func (s *Supervisor) grantRoom(request *nats.Msg) {
	s.mu.Lock()
	owns := s.server != nil
	if owns {
		s.setLimit(s.server, RoomBytes)
	}
	s.mu.Unlock()
	if owns {
		_ = request.Respond(nil) // or it is asked again
	}
}

// room returns how much more the disk should be given.
func (d directory) room() int64 {
	free, size, known := diskSpace(string(d))
	if !known {
		return noLimit
	}
	return free - min(size/8, reserveBytes)
}

// keepSpareFile removes the spare file from a full disk, and makes it again when there is room.
func (d directory) keepSpareFile() {
	free, _, known := diskSpace(string(d))
	if !known {
		return
	}
	path := d.path(spareFile)
	if free < spareBytes {
		_ = os.Remove(path) // it may be gone already
		return
	}
	if _, err := os.Stat(path); err != nil && d.room() > 2*spareBytes {
		_ = os.WriteFile(path, make([]byte, spareBytes), 0o600) // the store works without
	}
}
