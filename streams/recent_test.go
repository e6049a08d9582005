package streams

import (
	"container/list"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

func TestRecentChunksForgetWholeAttemptsAndTheQuietestFirst(t *testing.T) {
	t.Parallel()
	r := &RecentChunks{attempts: map[events.Key]map[string]*list.Element{}}
	start, third := time.Now(), make([]byte, maxRecentBytes/3)
	for _, step := range []struct {
		ticket string
		after  time.Duration
		data   []byte
		kept   []string
	}{
		{"a", 0, third, []string{"a"}},
		{"b", 0, third, []string{"a", "b"}},
		{"a", time.Minute, nil, []string{"a", "b"}},
		{"c", 2 * time.Minute, third, []string{"a", "c"}},
		{"d", time.Minute + keepChunksFor, nil, []string{"c", "d"}},
	} {
		r.hear("thread", step.ticket, heardChunk{start.Add(step.after), step.data})
		if kept := slices.Sorted(maps.Keys(r.attempts["thread"])); !slices.Equal(kept, step.kept) {
			t.Errorf("after a chunk of %s it keeps %v, want %v", step.ticket, kept, step.kept)
		}
	}
	r.forget(start.Add(time.Hour))
	if r.bytes != 0 || len(r.attempts) != 0 {
		t.Errorf("after an hour it holds %d bytes of %d threads", r.bytes, len(r.attempts))
	}
}

func TestRecentChunksAreForgottenWhenNoMoreCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &RecentChunks{attempts: map[events.Key]map[string]*list.Element{}}
		r.hear("thread", "a", heardChunk{time.Now(), []byte("word")})
		time.Sleep(keepChunksFor + 2*time.Minute)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.bytes != 0 {
			t.Errorf("it still holds %d bytes", r.bytes)
		}
	})
}
