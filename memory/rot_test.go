package memory

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestARottedRevisionNeverShowsTheOneBefore(t *testing.T) {
	t.Parallel()
	cfg := streams.Config{Dir: t.TempDir(), LazySync: true}
	store := natstest.Open(t, cfg)
	m := open(t, store, nil)
	mustPut(t, m, alice, "prefs", "old")
	mustPut(t, m, alice, "prefs", "new")
	for i := range 20 { // so that the first block is not read at the start
		_, err := store.JetStream().Publish(t.Context(), "fg.memory.filler."+strconv.Itoa(i), []byte(strings.Repeat("x", 900<<10)))
		succeed(t, err)
	}
	succeed(t, store.Close())

	path := filepath.Join(cfg.Dir, "jetstream", "$G", "streams", "FG_MEMORY", "msgs", "1.blk")
	before, statErr := os.Stat(path)
	block, err := os.ReadFile(path)
	succeed(t, errors.Join(statErr, err))
	block[bytes.LastIndex(block, []byte(m.log.subjects.item(alice, "prefs")))+20] ^= 1
	succeed(t, errors.Join(os.WriteFile(path, block, 0o600), os.Chtimes(path, before.ModTime(), before.ModTime())))

	if item, err := open(t, natstest.Open(t, cfg), nil).Get(t.Context(), alice, "prefs"); !errors.Is(err, streams.ErrDamaged) {
		t.Fatalf("got %v, %v", item.Value, err)
	}
}
