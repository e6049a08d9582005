package streams_test

import (
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// populate puts word in every place where a thread has bytes, and returns its head.
func populate(t *testing.T, s *streams.Store, key events.Key, word string) uint64 {
	big := strings.Repeat(word, s.MaxMessage()/len(word)+1)
	check(t, s.PutBlob(t.Context(), "update of "+string(key), []byte(word)))
	head := commit(t, s, key, 0, "r"+word, "w"+word, "w"+big, `{"update_ref":"update of `+string(key)+`"}`)
	check(t, s.PutSnapshot(t.Context(), key, head, []byte("replaced"+word)))
	check(t, s.PutSnapshot(t.Context(), key, head, []byte(word)))
	check(t, s.Dispatch(t.Context(), key, append(tasksFor("q", word, "small"), tasksFor("q", big, "big")...)))
	check(t, s.WakeAt(t.Context(), key, time.Now().Add(time.Hour)))
	check(t, s.PutWaiting(t.Context(), key, "early", []byte(word)))
	return commit(t, s, key, head, "r"+big)
}

// A process may stop anywhere in a snapshot, so no part of one may ever be stored after a purge.
func TestNoPartOfASnapshotLandsAfterItsThreadIsPurged(t *testing.T) {
	t.Parallel()
	s, ctx := natstest.Open(t, streams.Config{Dir: t.TempDir(), LazySync: true}), t.Context()
	snapshot := []byte(strings.Repeat("x", 24*s.MaxMessage()))
	tombstone := `{"v":1,"type":"delete","thread":"t","status":"deleted"}`
	for _, thread := range []string{"deleted before", "deleted meanwhile"} {
		key := events.KeyOf(thread)
		head, stored := commit(t, s, key, 0, "record"), make(chan error, 1)
		if thread == "deleted meanwhile" {
			go func() { stored <- s.PutSnapshot(ctx, key, head, snapshot) }()
			natstest.Eventually(t, "a part", func() bool { return held(t, s, "FG_SNAPSHOTS") > 1 })
		}
		check(t, s.Purge(ctx, key, commit(t, s, key, head, tombstone), false))
		if thread == "deleted before" {
			stored <- s.PutSnapshot(ctx, key, head, snapshot)
		}
		check(t, <-stored)
		same(t, []int{held(t, s, "FG_SNAPSHOTS")}, 0)
	}
}

func TestPurge(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		count := func() (counts []int) {
			for _, stream := range []string{"FG_DATA", "FG_SNAPSHOTS", "FG_TASKS", "FG_WAKE", "OBJ_FG_BLOBS"} {
				counts = append(counts, held(t, s, stream))
			}
			return counts
		}
		kept, key := events.KeyOf("kept"), events.KeyOf("doomed")
		populate(t, s, kept, "kept")
		before, story := count(), read(t, s, kept, streams.Query{})
		tombstone := commit(t, s, key, populate(t, s, key, "doomed"), "r tombstone")
		check(t, s.Purge(t.Context(), key, tombstone, false))
		same(t, count(), before...)
		same(t, read(t, s, kept, streams.Query{}), story...)

		// A second purge leaves what the thread's next life has stored.
		commit(t, s, key, tombstone, large("r"), large("w"))
		check(t, s.WakeAt(t.Context(), key, time.Now().Add(time.Hour)))
		for _, below := range []uint64{0, 1, tombstone} {
			check(t, s.Purge(t.Context(), key, below, true))
		}
		same(t, read(t, s, key, streams.Query{}), "r tombstone", large("w"), large("r"))
		same(t, []int{held(t, s, "FG_WAKE")}, 2)
	})
}

func TestEraseLeavesNoBytesOnDisk(t *testing.T) {
	t.Parallel()
	for _, lazy := range []bool{false, true} {
		dir, key := t.TempDir(), events.KeyOf("doomed")
		s := natstest.Open(t, streams.Config{Dir: dir, LazySync: lazy})
		populate(t, s, events.KeyOf("before"), "harmless")
		head := populate(t, s, key, "a secret")
		populate(t, s, events.KeyOf("after"), "harmless")
		if found := natstest.FilesHolding(t, dir, "a secret"); len(found) < 5 {
			t.Fatalf("the secret is only in %v", found)
		}
		check(t, s.Purge(t.Context(), key, commit(t, s, key, head, "r tombstone"), true))
		same(t, natstest.FilesHolding(t, dir, "a secret"))
		check(t, s.Close())

		s = natstest.Open(t, streams.Config{Dir: dir})
		same(t, read(t, s, key, streams.Query{}), "r tombstone")
		same(t, []int{len(read(t, s, events.KeyOf("after"), streams.Query{}))}, 5)
	}
}

func TestAMissingBlobOfARecordIsAnError(t *testing.T) {
	t.Parallel()
	s, key := natstest.Store(t), events.KeyOf("t")
	commit(t, s, key, 0, large("r"))
	check(t, must(s.JetStream().Stream(t.Context(), "FG_DATA")).DeleteMsg(t.Context(), 2))
	_, err := s.Head(t.Context(), key)
	wantError(t, err, streams.ErrDamaged)
}

// Writes are purged first, and a thread may never have had one.
func TestADeletionThatHasLeftOnlyRecordsIsFound(t *testing.T) {
	t.Parallel()
	s, key := natstest.Open(t, streams.Config{Dir: t.TempDir(), LazySync: true}), events.KeyOf("t")
	const tombstone = `{"v":1,"type":"delete","thread":"t","status":"deleted"}`
	seq := commit(t, s, key, commit(t, s, key, 0, "the input"), tombstone)
	if found := must(s.Unpurged(t.Context())); len(found) != 1 {
		t.Errorf("before its purge, %d are found", len(found))
	}
	check(t, s.Purge(t.Context(), key, seq, true))
	if found := must(s.Unpurged(t.Context())); len(found) != 0 {
		t.Errorf("after its purge, %d are found", len(found))
	}
}
