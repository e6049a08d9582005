package streams_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

func TestOneOfSixteenCommitsWins(t *testing.T) {
	t.Parallel()
	t.Run("three nodes", func(t *testing.T) {
		t.Parallel()
		cluster := natstest.NewCluster(t)
		raceCommits(t, cluster.URL(), 3, func() { cluster.Leader("FG_EVENTS").Stop() })
	})
	t.Run("one server", func(t *testing.T) {
		t.Parallel()
		server := natstest.NewServer(t)
		raceCommits(t, server.URL(), 1, func() { server.Stop(); server.Start() })
	})
}

// raceCommits causes the fault in the middle of a round.
func raceCommits(t *testing.T, url string, replicas int, fault func()) {
	var stores []*streams.Store
	for range 4 {
		stores = append(stores, natstest.Open(t, streams.Config{URL: url, Replicas: replicas}))
	}
	key, head := events.KeyOf("contested"), uint64(0)
	var winners []string
	for round := range 200 {
		seqs, errs := make([]uint64, 16), make([]error, 16)
		var rivals sync.WaitGroup
		for i := range seqs {
			rivals.Go(func() {
				c := streams.Commit{Expect: head, Record: fmt.Append(nil, "r", round, "/", i), Writes: bodies("w")[:i%2]}
				seqs[i], errs[i] = stores[i/4].Commit(t.Context(), key, c)
			})
		}
		if round == 100 {
			fault()
		}
		rivals.Wait()
		for i, err := range errs {
			if err == nil {
				head, winners = seqs[i], append(winners, fmt.Sprint("r", round, "/", i))
			} else {
				wantError(t, err, streams.ErrConflict)
			}
		}
		if len(winners) != round+1 {
			t.Fatalf("round %d had %d winners", round, len(winners)-round)
		}
	}
	same(t, read(t, stores[0], key, streams.Query{Want: streams.Records}), winners...)
}

func TestReadThroughAReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	cluster, key := natstest.NewCluster(t), events.KeyOf("t")
	s := natstest.Open(t, streams.Config{URL: cluster.URL(), Replicas: 3})
	first := commit(t, s, key, 0, "r0")
	follower := cluster.Nodes[(slices.Index(cluster.Nodes, cluster.Leader("FG_EVENTS"))+1)%3]
	near := natstest.Open(t, streams.Config{Conn: natstest.Connect(t, follower.URL(), nats.IgnoreDiscoveredServers())})
	follower.Stop()
	seqs := must(s.Append(t.Context(), key, bodies(numbered("w", 1500)...)))
	commit(t, s, key, first, "r1")
	follower.Start()
	got := collect(t, near.Read(t.Context(), key, streams.Query{}))
	same(t, []string{string(got[0].Data), string(got[len(got)-1].Data)}, "r0", "r1")
	for _, seq := range seqs {
		if _, found := slices.BinarySearchFunc(got, seq, func(e events.Event, seq uint64) int { return cmp.Compare(e.Seq, seq) }); !found {
			t.Fatalf("the write at %d is missing", seq)
		}
	}
}

// lossyDialer breaks its connection in place of delivering the nth acknowledgement.
type lossyDialer struct{ countdown atomic.Int64 }

type lossyConn struct {
	net.Conn
	*lossyDialer
}

func (d *lossyDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return lossyConn{conn, d}, err
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if bytes.Contains(p[:n], []byte(`{"stream":`)) && c.countdown.Add(-1) == 0 {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return n, err
}

func TestLostAcknowledgements(t *testing.T) {
	t.Parallel()
	for replicas, url := range map[int]func(*testing.T) string{
		1: func(t *testing.T) string { return natstest.NewServer(t).URL() },
		3: func(t *testing.T) string { return natstest.NewCluster(t).URL() },
	} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			t.Parallel()
			dialer := new(lossyDialer)
			s := natstest.Open(t, streams.Config{URL: url(t), Replicas: replicas, Options: []nats.Option{
				nats.SetCustomDialer(dialer), nats.ReconnectWait(0), nats.ReconnectJitter(0, 0),
			}})
			// loseEach runs work with its first acknowledgement lost, then its second, and so on.
			loseEach := func(work func(key events.Key)) {
				for nth := int64(1); ; nth++ {
					dialer.countdown.Store(nth)
					work(events.KeyOf(events.NewID()))
					if dialer.countdown.Load() > 0 {
						same(t, []bool{nth > 1}, true)
						return
					}
				}
			}
			loseEach(func(key events.Key) {
				seq := commit(t, s, key, 0, large("r"), "w")
				same(t, slices.Compact(read(t, s, key, streams.Query{})), "w", large("r"))
				same(t, []uint64{must(s.Head(t.Context(), key)).Seq}, seq)
				same(t, read(t, s, key, streams.Query{Want: streams.Records}), large("r"))
			})
			loseEach(func(key events.Key) {
				texts := slices.Concat([]string{"r0"}, numbered("w", 2100), []string{"r1"})
				seq := must(s.Copy(t.Context(), key, 0, source(texts, nil)))
				same(t, read(t, s, key, streams.Query{}), texts...)
				same(t, []uint64{must(s.Head(t.Context(), key)).Seq}, seq)
			})
			loseEach(func(key events.Key) {
				check(t, s.Deploy(t.Context(), streams.Deployment{Graph: string(key), Version: "1"}))
				check(t, s.Dispatch(t.Context(), key, tasksFor("q", "s", "ticket")))
				same(t, []int{len(must(s.Deployments(t.Context(), string(key)))), len(queued(t, s, key))}, 1, 1)
			})
		})
	}
}

func TestFullStore(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]string{"embedded": "", "server": natstest.NewServer(t).URL()} {
		for _, writes := range []int{1, 60} {
			t.Run(fmt.Sprint(name, " ", writes), func(t *testing.T) {
				t.Parallel()
				s := natstest.Open(t, streams.Config{URL: url, MaxBytes: 100 << 10, Namespace: fmt.Sprint("n", writes)})
				key, head, steps := events.KeyOf("t"), uint64(0), 0
				for ; ; steps++ {
					c := streams.Commit{Expect: head, Record: fmt.Append(nil, "r", steps), Writes: slices.Repeat(bodies(large("w")[:30_000/writes]), writes)}
					seq, err := s.Commit(t.Context(), key, c)
					if err != nil {
						wantError(t, err, streams.ErrFull)
						break
					}
					head = seq
				}
				same(t, read(t, s, key, streams.Query{Want: streams.Records}), numbered("r", steps)...)
				check(t, s.Purge(t.Context(), key, head, false))
				commit(t, s, key, head, "r with room again")
			})
		}
	}
}

// Whatever headers a worker puts on a write, readers get each event once, in its place.
func TestWritesWithMisleadingHeaders(t *testing.T) {
	t.Parallel()
	const stamp = "Nats-Time-Stamp: 2030-01-01T00:00:00Z\r\n"
	const pointer = `{"blob":"none","digest":"00","bytes"
	"cmp":99999999999}`
	headers := []string{
		"NATS/1.0\r\nNats-Sequence: 99999\r\nNats-Subject: fg.barrier.0.x\r\n" + stamp + "\r\n",
		"NATS/1.0\r\nNats-Sequence: 99999\r\n" + stamp + "\r\nMore: hidden\r\n\r\n",
		"NATS/1.0\r\nNats-Sequence: 1\r\n" + stamp + "\r\nMore: hidden\r\n\r\n",
		"NATS/1.0 204 EOB\r\n\r\n",
		"NATS/1.0 404 Message Not Found\r\n\r\n",
		"NATS/1.0\r\nno colon\r\n\r\n",
		"NATS/1.0\r\nFg-Staged: 0\r\nFg-W: 1+zzzzzz\r\n\r\n",
		"NATS/1.0\r\nFg-Blob: 1\r\n\r\n",
	}
	for name, url := range map[string]string{"embedded": "", "server": natstest.NewServer(t).URL()} {
		t.Run(name, func(t *testing.T) {
			s, key := natstest.Open(t, streams.Config{URL: url, LazySync: true}), events.KeyOf("t")
			worker := must(net.Dial("tcp", s.URL()[len("nats://"):]))
			defer worker.Close()
			fmt.Fprintf(worker, "CONNECT {\"headers\":true,\"verbose\":false,\"auth_token\":%q}\r\n", s.Token())
			var want []string
			for _, plain := range []int{2, 150} { // a short scan and a long one take different ways
				must(s.Append(t.Context(), key, bodies(numbered("w", plain)...)))
				want = append(want, numbered("w", plain)...)
				for _, header := range headers {
					fmt.Fprintf(worker, "HPUB %s %d %d\r\n%s%s\r\n", s.WriteSubject(key), len(header), len(header)+len(pointer), header, pointer)
					want = append(want, pointer)
				}
				natstest.Eventually(t, "the writes", func() bool { return held(t, s, "FG_EVENTS") == len(want) })
				must(s.Append(t.Context(), key, bodies(numbered("w", plain)...)))
				want = append(want, numbered("w", plain)...)
				same(t, read(t, s, key, streams.Query{}), want...)
				for i, entry := range collect(t, s.Tail(t.Context(), streams.TailQuery{})) {
					if entry.Seq != uint64(i+1) || entry.Key != key || !entry.Write || entry.Staged {
						t.Fatalf("entry %d is %+v", i, entry)
					}
				}
			}
		})
	}
}

func TestSparseThread(t *testing.T) {
	t.Parallel()
	s, key := natstest.Store(t), events.KeyOf("sparse")
	first := commit(t, s, key, 0, "r0")
	early := must(s.Append(t.Context(), key, bodies("w0", "w ignored")))
	must(s.Append(t.Context(), events.KeyOf("busy"), slices.Repeat(bodies("w"), 33_000)))
	second := must(s.Commit(t.Context(), key, streams.Commit{Expect: first, Record: []byte("r1"), Named: early[:1]}))
	commit(t, s, key, second, "r2", "w2")
	same(t, read(t, s, key, streams.Query{Want: streams.Named}), "r0", "w0", "r1", "w2", "r2")
	same(t, read(t, s, key, streams.Query{}), "r0", "w0", "w ignored", "r1", "w2", "r2")

	// A record that is lost hides none before it, so that verify can name the gap.
	check(t, must(s.JetStream().Stream(t.Context(), "FG_EVENTS")).DeleteMsg(t.Context(), second))
	same(t, read(t, s, key, streams.Query{Want: streams.Records}), "r0", "r2")
}
