package streams_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func streamFile(dir, stream string, name ...string) string {
	return filepath.Join(append([]string{dir, "jetstream", "$G", "streams", stream}, name...)...)
}

// closedStore holds a definition, and three steps of one thread.
func closedStore(t *testing.T) streams.Config {
	cfg := streams.Config{Dir: t.TempDir()}
	s, head := natstest.Open(t, cfg), uint64(0)
	check(t, s.PutDefinition(t.Context(), "v", []byte("a definition")))
	for _, step := range []string{"0", "1", "2"} {
		must(s.Append(t.Context(), events.KeyOf("t"), bodies("write "+step)))
		head = commit(t, s, events.KeyOf("t"), head, "record "+step)
	}
	check(t, s.Close())
	return cfg
}

// asAfterACrash leaves the inventory that a running owner keeps.
func asAfterACrash(t *testing.T, dir string) {
	check(t, os.Rename(filepath.Join(dir, "foldgraph.closed"), filepath.Join(dir, "foldgraph.open")))
}

// overwrite keeps the file's time, as a failing disk does.
func overwrite(t *testing.T, path string, data []byte) {
	before := must(os.Stat(path))
	check(t, os.WriteFile(path, data, 0o600))
	check(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
}

func TestEveryFlipAndTruncationIsRefused(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"closed", "closed, without the index", "crashed", "crashed, without the index"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := closedStore(t)
			if strings.HasPrefix(name, "crashed") {
				asAfterACrash(t, cfg.Dir)
			}
			for _, stream := range []string{"FG_EVENTS", "FG_DATA"} {
				if strings.HasSuffix(name, "index") {
					check(t, os.Remove(streamFile(cfg.Dir, stream, "msgs", "index.db")))
				}
				path := streamFile(cfg.Dir, stream, "msgs", "1.blk")
				sound := must(os.ReadFile(path))
				for at := range sound {
					flipped := slices.Clone(sound)
					flipped[at] ^= 1 << (at % 8)
					cases := [][]byte{sound[:at], flipped}
					if bytes.HasPrefix(sound[at+1:], []byte("\x00fg.write.")) { // the length of its subject, which has no checksum
						cases = cases[:1]
					}
					for _, damaged := range cases {
						overwrite(t, path, damaged)
						s, err := streams.Open(t.Context(), cfg)
						if !errors.Is(err, streams.ErrDamaged) {
							t.Fatalf("%s, byte %d, %d of %d bytes left: got %v, %v", stream, at, len(damaged), len(sound), s != nil, err)
						}
					}
				}
				overwrite(t, path, sound)
			}
			same(t, read(t, natstest.Open(t, cfg), events.KeyOf("t"), streams.Query{Want: streams.Records}), "record 0", "record 1", "record 2")
		})
	}
}

func TestMissingFilesAndBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"", "msgs", "msgs/1.blk", "meta.inf", "meta.sum"} {
		cfg := closedStore(t)
		check(t, os.RemoveAll(streamFile(cfg.Dir, "FG_EVENTS", name)))
		_, err := streams.Open(t.Context(), cfg)
		wantError(t, err, streams.ErrDamaged)
	}
}

func TestAWriteThatACrashCutIsNoDamage(t *testing.T) {
	t.Parallel()
	cfg := closedStore(t)
	asAfterACrash(t, cfg.Dir)
	path := streamFile(cfg.Dir, "FG_EVENTS", "msgs", "1.blk")
	sound := must(os.ReadFile(path))
	overwrite(t, path, slices.Concat(sound, sound[:40]))
	s := natstest.Open(t, cfg)
	same(t, read(t, s, events.KeyOf("t"), streams.Query{Want: streams.Records}), "record 0", "record 1", "record 2")
	check(t, s.Close())
	check(t, natstest.Open(t, cfg).CheckFiles())
}

func TestRepairKeepsEverySoundMessage(t *testing.T) {
	t.Parallel()
	all := []string{"write 0", "record 0", "write 1", "record 1", "write 2", "record 2"}
	for i, lost := range all {
		cfg, key := closedStore(t), events.KeyOf("t")
		path := streamFile(cfg.Dir, "FG_EVENTS", "msgs", "1.blk")
		damaged := bytes.Replace(must(os.ReadFile(path)), []byte(lost), bytes.ToUpper([]byte(lost)), 1)
		overwrite(t, path, damaged)
		if found := must(streams.Repair(cfg)); len(found) != 1 || !strings.Contains(found[0].Cause, string(key)) {
			t.Fatalf("without %s: got %v", lost, found)
		}
		if kept := must(filepath.Glob(filepath.Join(cfg.Dir, "foldgraph.damaged", "*", "*"))); len(kept) != 1 || !bytes.Equal(must(os.ReadFile(kept[0])), damaged) {
			t.Fatalf("the originals are %v", kept)
		}
		s := natstest.Open(t, cfg)
		commit(t, s, key, must(s.Head(t.Context(), key)).Seq, "record 3")
		same(t, read(t, s, key, streams.Query{}), slices.Concat(all[:i], all[i+1:], []string{"record 3"})...)
		if _, err := streams.Repair(cfg); err == nil {
			t.Fatal("a store that is open was repaired")
		}
	}
}

// Open does not read a block that is old and seems unchanged.
func TestAHeadThatHasRottedIsNoUnknownThread(t *testing.T) {
	t.Parallel()
	cfg, key := closedStore(t), events.KeyOf("t")
	s := natstest.Open(t, cfg)
	must(s.Append(t.Context(), events.KeyOf("later"), slices.Repeat(bodies(strings.Repeat("x", 100<<10)), 180)))
	check(t, s.Close())
	path := streamFile(cfg.Dir, "FG_EVENTS", "msgs", "1.blk")
	overwrite(t, path, bytes.Replace(must(os.ReadFile(path)), []byte("record 2"), []byte("record 7"), 1))

	cfg.Mode = streams.MustExist
	s = natstest.Open(t, cfg)
	_, err := s.Head(t.Context(), key)
	wantError(t, err, streams.ErrDamaged)
	_, err = s.Commit(t.Context(), key, streams.Commit{Record: []byte("a new thread")})
	wantError(t, err, streams.ErrDamaged)
	var listed []error
	for _, err := range s.Heads(t.Context()) {
		listed = append(listed, err)
	}
	wantError(t, errors.Join(listed...), streams.ErrDamaged)
	wantError(t, s.CheckFiles(), streams.ErrDamaged)
}

func TestCheckFilesFindsRotThatOpenDoesNot(t *testing.T) {
	t.Parallel()
	cfg := closedStore(t)
	cfg.LazySync = true
	s := natstest.Open(t, cfg)
	must(s.Append(t.Context(), events.KeyOf("later"), slices.Repeat(bodies(strings.Repeat("x", 100<<10)), 180)))
	check(t, s.Close())
	path := streamFile(cfg.Dir, "FG_EVENTS", "msgs", "1.blk")
	// A server that starts reads the messages within its window for duplicates, which no old file has.
	natstest.Eventually(t, "the file to be old", func() bool { return time.Since(must(os.Stat(path)).ModTime()) > time.Second })
	sound := must(os.ReadFile(path))
	for name, fromSubject := range map[string]int{"subject": 20, "length": -21, "sequence": -17, "subject's length": -2} {
		flipped := slices.Clone(sound)
		flipped[bytes.LastIndex(sound, []byte("fg.barrier."))+fromSubject] ^= 1
		overwrite(t, path, flipped)
		s := natstest.Open(t, cfg)
		if err := s.CheckFiles(); !errors.Is(err, streams.ErrDamaged) {
			t.Errorf("a flip in the %s: got %v", name, err)
		}
		check(t, s.Close())
	}
	same(t, []int{len(must(streams.Repair(cfg)))}, 1)
}

func TestTheFilesOfAnUnknownServerAreNotJudged(t *testing.T) {
	t.Parallel()
	cfg := closedStore(t)
	settings := filepath.Join(cfg.Dir, "foldgraph.json")
	overwrite(t, settings, bytes.Replace(must(os.ReadFile(settings)), []byte("{"), []byte(`{"server":"2.99.0",`), 1))
	path := streamFile(cfg.Dir, "FG_DATA", "msgs", "1.blk")
	overwrite(t, path, []byte("the block of a later server, which may hold anything"))

	if _, err := streams.Repair(cfg); err == nil || !strings.Contains(err.Error(), "nats-server 2.99.0") {
		t.Errorf("the repair gave %v", err)
	}
	core, logged := observer.New(zap.WarnLevel)
	cfg.Logger = zap.New(core)
	natstest.Open(t, cfg)
	same(t, []int{logged.FilterMessageSnippet("not checked for damage").Len()}, 1)
}

func TestErasingAndPurgingAreNoDamage(t *testing.T) {
	t.Parallel()
	cfg, key := closedStore(t), events.KeyOf("large")
	for _, erase := range []bool{false, true} {
		s := natstest.Open(t, cfg)
		must(s.Append(t.Context(), key, slices.Repeat(bodies(strings.Repeat("x", 500<<10)), 20)))
		check(t, s.Close())
		s = natstest.Open(t, cfg)
		check(t, s.Purge(t.Context(), key, commit(t, s, key, must(s.Head(t.Context(), key)).Seq, "tombstone"), erase))
		check(t, s.CheckFiles())
		check(t, s.Close())
	}
	check(t, natstest.Open(t, cfg).CheckFiles())
}

func TestARepeatedRestoreThatIsKilledAtItsStartCanBeRepeated(t *testing.T) {
	t.Parallel()
	ctx, cfg := t.Context(), streams.Config{Dir: t.TempDir()}
	check(t, natstest.Open(t, cfg).Close()) // so the inventory lists its streams before any restore
	inventory := filepath.Join(cfg.Dir, "foldgraph.open")
	for range 2 {
		restore := must(streams.BeginRestore(ctx, cfg))
		atTheKill := must(os.ReadFile(inventory))
		check(t, restore.Add(ctx, streams.Item{Type: streams.ItemDefinition, Name: "v", Data: []byte("a definition")}))
		check(t, restore.Close())
		asAfterACrash(t, cfg.Dir)
		check(t, os.WriteFile(inventory, atTheKill, 0o600))
	}
	check(t, os.RemoveAll(streamFile(cfg.Dir, "FG_DATA"))) // as a repeat does first

	third := must(streams.BeginRestore(ctx, cfg))
	check(t, third.Finish(ctx))
	check(t, third.Close())
	check(t, os.RemoveAll(streamFile(cfg.Dir, "FG_DATA")))
	if _, err := streams.Open(ctx, cfg); !errors.Is(err, streams.ErrDamaged) {
		t.Errorf("a loss after the restore has finished gives %v", err)
	}
}
