package streams_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

func configOf(t *testing.T, s *streams.Store, stream string) jetstream.StreamConfig {
	t.Helper()
	return must(s.JetStream().Stream(t.Context(), stream)).CachedInfo().Config
}

// editStream does what `nats stream edit` does.
func editStream(t *testing.T, s *streams.Store, stream string, edit func(*jetstream.StreamConfig)) {
	t.Helper()
	config := configOf(t, s, stream)
	edit(&config)
	must(s.JetStream().UpdateStream(t.Context(), config))
}

func TestSettingsThatContradictTheStoreAreRefused(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t).URL()
	shape := streams.Config{URL: url, Replicas: 1, Partitions: 6, Streams: 2}
	natstest.Open(t, shape)
	natstest.Open(t, shape)
	natstest.Open(t, streams.Config{URL: url, Streams: 2})
	for words, cfg := range map[string]streams.Config{
		"nats stream edit STREAM --replicas 3":     {URL: url, Replicas: 3},
		"has 6 partitions, and not 16":             {URL: url, Partitions: 16},
		"has 2 event streams, and not 1":           {URL: url, Streams: 1, Mode: streams.ReadOnly},
		"stream edit FG_DATA --max-bytes 20000000": {URL: url, MaxBytes: 100e6},
	} {
		wantRefusal(t, cfg, refusal.ErrWrongCall, words)
	}
	wantRefusal(t, streams.Config{URL: url, MustSync: true}, nil, "sync_interval: always")
}

func TestEveryStreamNeedsTheReplicasThatAreAskedFor(t *testing.T) {
	t.Parallel()
	cluster := natstest.NewCluster(t)
	s := natstest.Open(t, streams.Config{URL: cluster.URL()})
	must(s.MemoryKeys().Put(t.Context(), "fg.memory.item", 0, []byte("an item")))
	check(t, s.PutSnapshot(t.Context(), events.KeyOf("t"), 0, []byte("s")))
	three := streams.Config{URL: cluster.URL(), Replicas: 3}
	for _, stream := range []string{"FG_EVENTS", "FG_DATA", "FG_MEMORY", "FG_SNAPSHOTS"} {
		wantRefusal(t, three, refusal.ErrWrongCall, stream+" has 1")
		editStream(t, s, stream, func(c *jetstream.StreamConfig) { c.Replicas = 3 })
		natstest.Eventually(t, "the replicas of "+stream, func() bool {
			found, err := s.JetStream().Stream(t.Context(), stream)
			return err == nil && found.CachedInfo().Config.Replicas == 3
		})
	}
	same(t, []int{natstest.Open(t, three).Replicas()}, 3)
}

func TestAnOwnerWithOtherSettingsIsRefused(t *testing.T) {
	t.Parallel()
	for words, asked := range map[string]streams.Config{"syncs lazily": {MustSync: true}, "limit of 5000000 bytes": {MaxBytes: 9e6}} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			asked.Dir = t.TempDir()
			natstest.Open(t, streams.Config{Dir: asked.Dir, LazySync: true, MaxBytes: 5e6})
			wantRefusal(t, asked, refusal.ErrWrongCall, words)
		})
	}
}

func TestTheSizeLimitOutlastsATakeover(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner := natstest.Open(t, streams.Config{Dir: dir, MaxBytes: 100 << 10})
	heir := natstest.Open(t, streams.Config{Dir: dir})
	commit(t, owner, events.KeyOf("t"), 0, "r")
	check(t, owner.Close())
	_, err := heir.Append(t.Context(), events.KeyOf("t"), bodies(large("w")[:200<<10]))
	wantError(t, err, streams.ErrFull)
}

func TestTheStreamsShareTheSizeLimit(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t).URL()
	limited := streams.Config{URL: url, MaxBytes: 100e6, Streams: 2}
	natstest.Open(t, limited)
	s := natstest.Open(t, streams.Config{URL: url}) // which learns the limit from the store
	must(s.MemoryKeys().Put(t.Context(), "fg.memory.item", 0, []byte("an item")))
	var limits []int64
	for _, stream := range []string{"FG_EVENTS", "FG_EVENTS_1", "FG_DATA", "FG_MEMORY"} {
		limits = append(limits, configOf(t, s, stream).MaxBytes)
	}
	same(t, limits, 20e6, 20e6, 20e6, 15e6)
	natstest.Open(t, limited)
	wantRefusal(t, streams.Config{URL: url, MaxBytes: 200e6}, refusal.ErrWrongCall, "FG_MEMORY --max-bytes 30000000")

	// A format 1 store gave the log and the data the whole limit, and memory none.
	for stream, limit := range map[string]int64{"FG_EVENTS": 100e6, "FG_EVENTS_1": 100e6, "FG_DATA": 100e6, "FG_MEMORY": -1} {
		editStream(t, s, stream, func(c *jetstream.StreamConfig) { c.MaxBytes = limit })
	}
	wantRefusal(t, limited, refusal.ErrWrongCall, "run `nats stream edit FG_MEMORY --max-bytes 15000000`.")
	editStream(t, s, "FG_MEMORY", func(c *jetstream.StreamConfig) { c.MaxBytes = 15e6 })
	natstest.Open(t, limited)
}

func TestEveryStreamOfTheTruthIsChecked(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t).URL()
	s := natstest.Open(t, streams.Config{URL: url})
	must(s.MemoryKeys().Put(t.Context(), "fg.memory.item", 0, []byte("an item")))
	must(s.JetStream().CreateStream(t.Context(), layout.NamesOf("fg").PositionConfig(layout.Shape{Replicas: 1})))
	for _, stream := range []string{"FG_EVENTS", "FG_DATA", "FG_MEMORY", "FG_TRIGGERS"} {
		editStream(t, s, stream, func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour })
		wantRefusal(t, streams.Config{URL: url}, streams.ErrUnfit, stream+" cannot hold a foldgraph store: its max age")
		editStream(t, s, stream, func(c *jetstream.StreamConfig) { c.MaxAge = 0 })
	}
	natstest.Open(t, streams.Config{URL: url})
}

func TestOnlyAWriterMarksAnOlderStoreWithThisFormat(t *testing.T) {
	t.Parallel()
	current := strconv.Itoa(events.Format)
	makeOld := func(c *jetstream.StreamConfig) { c.Metadata[layout.MetaFormat] = "1" }
	streamFormat := func(s *streams.Store) string { return configOf(t, s, "FG_EVENTS").Metadata[layout.MetaFormat] }

	url := natstest.NewServer(t, natstest.User("service", nil), natstest.User("auditor", allow("$JS.API.STREAM.INFO.*"))).URL()
	as := func(user string, mode streams.Mode) *streams.Store {
		return natstest.Open(t, streams.Config{URL: url, Mode: mode, Options: []nats.Option{nats.UserInfo(user, user)}})
	}
	editStream(t, as("service", streams.Create), "FG_EVENTS", makeOld)
	same(t, []string{streamFormat(as("auditor", streams.ReadOnly)), streamFormat(as("service", streams.MustExist))}, "1", current)

	dir := t.TempDir()
	file := filepath.Join(dir, "foldgraph.json")
	s := natstest.Open(t, streams.Config{Dir: dir})
	editStream(t, s, "FG_EVENTS", makeOld)
	check(t, s.Close())
	check(t, os.WriteFile(file, []byte(`{"format":1,"token":"secret"}`), 0o600))
	formats := func(s *streams.Store) []string {
		var settings struct{ Format int }
		check(t, json.Unmarshal(must(os.ReadFile(file)), &settings))
		return []string{strconv.Itoa(settings.Format), streamFormat(s)}
	}
	same(t, formats(natstest.Open(t, streams.Config{Dir: dir, Mode: streams.ReadOnly})), "1", "1")
	same(t, formats(natstest.Open(t, streams.Config{Dir: dir, Mode: streams.MustExist})), current, current)
}
