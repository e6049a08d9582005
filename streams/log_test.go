package streams_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

func TestLog(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		for name, test := range map[string]func(*testing.T, *streams.Store, events.Key){
			"queries": testQueries, "conflict": testConflict, "fan-out": testFanOut, "large events": testLargeEvents,
			"many threads": testManyThreads, "follow": testFollow, "copy": testCopy, "failed copy": testFailedCopy,
			"discarded copy": testDiscardedCopy, "read while writing": testReadWhileWriting,
		} {
			t.Run(name, func(t *testing.T) { test(t, s, events.KeyOf(name)) })
		}
	})
}

func testQueries(t *testing.T, s *streams.Store, key events.Key) {
	if head := must(s.Head(t.Context(), key)); head.Seq != 0 {
		t.Fatalf("a new thread has the head %+v", head)
	}
	same(t, read(t, s, key, streams.Query{}))
	first := commit(t, s, key, 0, "r0")
	early := must(s.Append(t.Context(), key, bodies("w0", "w1")))
	second := must(s.Commit(t.Context(), key, streams.Commit{Expect: first, Record: []byte("r1"), Writes: bodies("w2"), Named: early[1:]}))
	late := must(s.Append(t.Context(), key, bodies("w3")))

	if head := must(s.Head(t.Context(), key)); head.Seq != second || string(head.Data) != "r1" || head.Write || head.Staged {
		t.Errorf("got the head %+v", head)
	}
	same(t, read(t, s, key, streams.Query{}), "r0", "w0", "w1", "w2", "r1", "w3")
	same(t, read(t, s, key, streams.Query{Want: streams.Records}), "r0", "r1")
	same(t, read(t, s, key, streams.Query{Want: streams.Writes, AfterWrite: early[0]}), "w1", "w2", "w3")
	same(t, read(t, s, key, streams.Query{AfterRecord: first, AfterWrite: second}), "r1", "w3")
	same(t, read(t, s, key, streams.Query{AfterRecord: second, AfterWrite: late[0]}))
	same(t, read(t, s, key, streams.Query{Want: streams.Named, AfterRecord: first}), "w1", "w2", "r1")
	same(t, read(t, s, key, streams.Query{Want: streams.Named}), "r0", "w0", "w1", "w2", "r1")
}

func testConflict(t *testing.T, s *streams.Store, key events.Key) {
	first := commit(t, s, key, 0, "r0")
	_, err := s.Commit(t.Context(), key, streams.Commit{Record: []byte("rival"), Writes: bodies(numbered("w", 40)...)})
	wantError(t, err, streams.ErrConflict)
	same(t, read(t, s, key, streams.Query{}), append([]string{"r0"}, numbered("w", 40)...)...)
	if again := commit(t, s, key, 0, "r0"); again != first {
		t.Errorf("a repeated commit is at %d, want %d", again, first)
	}
}

func testFanOut(t *testing.T, s *streams.Store, key events.Key) {
	writes := numbered("w", 2500)
	seqs := must(s.Append(t.Context(), key, bodies(writes[:1300]...)))
	must(s.Commit(t.Context(), key, streams.Commit{Record: []byte("r"), Writes: bodies(writes[1300:]...), Named: seqs}))
	same(t, read(t, s, key, streams.Query{Want: streams.Named}), append(writes, "r")...)
	for i, event := range collect(t, s.Read(t.Context(), key, streams.Query{}))[:len(seqs)] {
		if event.Seq != seqs[i] || !event.Write {
			t.Fatalf("write %d is %+v, and Append put it at %d", i, event, seqs[i])
		}
	}
}

func testLargeEvents(t *testing.T, s *streams.Store, key events.Key) {
	fits := "w" + large("")[:s.MaxMessage()-1]
	commit(t, s, key, 0, large("r"), large("w"), fits)
	same(t, read(t, s, key, streams.Query{}), large("w"), fits, large("r"))
	same(t, []string{string(must(s.Head(t.Context(), key)).Data)}, large("r"))

	before := held(t, s, "FG_DATA")
	_, err := s.Commit(t.Context(), key, streams.Commit{Record: []byte(large("rival"))})
	wantError(t, err, streams.ErrConflict)
	if after := held(t, s, "FG_DATA"); after != before {
		t.Errorf("a lost commit left %d parts behind", after-before)
	}
	_, err = s.Append(t.Context(), key, [][]byte{make([]byte, 3*events.MaxValueBytes)})
	wantError(t, err, streams.ErrTooLarge)
}

// Every eighth thread also sends stale commits, which share batches with the rest.
func testManyThreads(t *testing.T, s *streams.Store, _ events.Key) {
	const threads, steps = 64, 6
	var running sync.WaitGroup
	for i := range threads {
		running.Go(func() {
			key, head := events.KeyOf(fmt.Sprint("many", i)), uint64(0)
			for step := range steps {
				var err error
				head, err = s.Commit(t.Context(), key, streams.Commit{Expect: head, Record: fmt.Append(nil, "r", step), Writes: bodies(fmt.Sprint("w", step))})
				if err != nil {
					t.Errorf("thread %d, step %d: %v", i, step, err)
				}
				if i%8 == 0 {
					if _, err := s.Commit(t.Context(), key, streams.Commit{Record: []byte("stale"), Writes: bodies("wx")}); !errors.Is(err, streams.ErrConflict) {
						t.Errorf("a stale commit of thread %d gave %v", i, err)
					}
				}
			}
		})
	}
	running.Wait()
	for i := range threads {
		var want []string
		for step := range steps {
			if want = append(want, fmt.Sprint("w", step), fmt.Sprint("r", step)); i%8 == 0 {
				want = append(want, "wx")
			}
		}
		key := events.KeyOf(fmt.Sprint("many", i))
		same(t, read(t, s, key, streams.Query{}), want...)
		records := collect(t, s.Read(t.Context(), key, streams.Query{Want: streams.Records}))
		same(t, read(t, s, key, streams.Query{Want: streams.Named, AfterRecord: records[steps-2].Seq}), "w5", "r5")
	}
}

func testFollow(t *testing.T, s *streams.Store, key events.Key) {
	seen := make(chan string, 8)
	subscription := must(s.Follow(key,
		func(e events.Event) { seen <- fmt.Sprintf("%t %d %s", e.Write, e.Seq, e.Data) },
		func(ticket string, chunk []byte) { seen <- ticket + " " + string(chunk) }))
	defer subscription.Stop()
	same(t, read(t, s, key, streams.Query{}))
	s.Emit(key, "task-0.1", []byte("chunk"))
	write := must(s.Append(t.Context(), key, bodies("w")))[0]
	record := commit(t, s, key, 0, large("r"))
	same(t, []string{<-seen, <-seen, <-seen}, "task-0.1 chunk", fmt.Sprintf("true %d w", write), fmt.Sprintf("false %d ", record))
}

// A reader that keeps its place must see each event once, and in order.
func testReadWhileWriting(t *testing.T, s *streams.Store, key events.Key) {
	var want, got []string
	for step := range 60 {
		want = append(want, fmt.Sprint("w", step), fmt.Sprint("r", step))
	}
	ctx, finished := context.WithCancel(t.Context())
	go func() {
		defer finished()
		var head uint64
		for pair := range slices.Chunk(want, 2) {
			head = must(s.Commit(ctx, key, streams.Commit{Expect: head, Record: []byte(pair[1]), Writes: bodies(pair[0])}))
		}
	}()
	var after uint64
	for last := false; !last; {
		last = ctx.Err() != nil
		for _, event := range collect(t, s.Read(t.Context(), key, streams.Query{AfterRecord: after, AfterWrite: after})) {
			got, after = append(got, string(event.Data)), event.Seq
		}
	}
	same(t, got, want...)
}

func TestListings(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		want := map[events.Key]string{}
		for _, thread := range append(numbered("t", 40), "*", "a.b", "用户 1") {
			key := events.KeyOf(thread)
			commit(t, s, key, commit(t, s, key, 0, "r first"), "r "+thread, "w")
			want[key] = "r " + thread
		}
		must(s.Append(t.Context(), events.KeyOf("stray"), bodies("w")))

		heads := collect(t, s.Heads(t.Context()))
		for _, head := range heads {
			same(t, []string{string(head.Data)}, want[head.Key])
		}
		same(t, []int{len(heads), len(keysOf(t, s))}, 43, 44)

		stories := map[events.Key]string{}
		for _, entry := range collect(t, s.Tail(t.Context(), streams.TailQuery{})) {
			stories[entry.Key] += string(entry.Data) + ";"
		}
		for key, head := range want {
			same(t, []string{stories[key]}, "r first;w;"+head+";")
		}
		same(t, []int{len(collect(t, s.Tail(t.Context(), streams.TailQuery{New: true})))}, 0)

		count := 0
		for entry, err := range s.Tail(t.Context(), streams.TailQuery{Follow: true}) {
			check(t, err)
			if count++; count == 3*43+1 {
				commit(t, s, events.KeyOf("later"), 0, "r later")
			} else if string(entry.Data) == "r later" {
				break
			}
		}
		same(t, []int{count}, 3*43+2)
	})
}

// keysOf lists each thread that has any event, even a stray write or a staged record.
func keysOf(t *testing.T, s *streams.Store) (keys []events.Key) {
	t.Helper()
	for _, entry := range collect(t, s.Tail(t.Context(), streams.TailQuery{})) {
		keys = append(keys, entry.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
