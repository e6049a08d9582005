package service_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

func TestEveryFinishingOrderFoldsTheSame(t *testing.T) {
	for _, order := range []string{"abc", "acb", "bac", "bca", "cab", "cba"} {
		t.Run(order, func(t *testing.T) {
			gates := map[rune]chan struct{}{'a': make(chan struct{}), 'b': make(chan struct{}), 'c': make(chan struct{})}
			r := newRig(t, parallel("a", "b", "c"), map[string]nodes.Func{"a": gated(gates['a']), "b": gated(gates['b']), "c": gated(gates['c'])})
			done := r.background(r.Engine, r.request("t", "", ops.UntilStopped))
			r.await("all three to run at once", func() bool { return r.count("a")+r.count("b")+r.count("c") == 3 })
			for kept, node := range order {
				r.awaitKept("t", kept)
				close(gates[node])
			}
			r.expect(r.join(done), events.Done, `{'log':['a','b','c']}`)
			r.restart()
			r.expect(r.resume("t"), events.Done, `{'log':['a','b','c']}`)
		})
	}
}

func TestKeptSiblingsDoNotRunAgain(t *testing.T) {
	r := newRig(t, parallel("ask", "flaky", "ok"), map[string]nodes.Func{"ask": asks, "flaky": failsOnce, "ok": logs})
	r.expect(r.run("t", ""), events.Failed, `{'log':[]}`)
	r.restart()
	r.expect(r.resume("t"), events.Interrupted, `{'log':[]}`)
	r.restart()
	r.expect(r.resume("t", events.Answer{Value: "yes"}), events.Done, `{'log':['yes','flaky','ok']}`)
	r.ran(map[string]int{"ask": 2, "flaky": 2, "ok": 1})
}

func TestConcurrencyChangesOnlyTiming(t *testing.T) {
	for _, limit := range []int{1, 2, 4, 6} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			var flying atomic.Int64
			full := make(chan struct{})
			option := fmt.Sprintf(`,'concurrency':%d`, limit)
			if limit == 6 {
				option = ""
			}
			r := newRig(t, logState+`'nodes':{'w':{'func':'w'`+option+`}},
				'edges':[{'from':'START','to':['w'],'route':'[Send(‹w›, i) for i in range(6)]'}]`,
				map[string]nodes.Func{"w": func(_ context.Context, call *nodes.Attempt) (*events.Write, error) {
					defer flying.Add(-1)
					if flying.Add(1) > int64(limit) {
						return nil, errors.New("too many in flight")
					}
					<-full
					return &events.Write{Update: map[string]any{"log": []any{call.Input}}}, nil
				}})
			done := r.background(r.Engine, r.request("t", "", ops.UntilStopped))
			r.await("the slots to fill", func() bool { return flying.Load() == int64(limit) })
			close(full)
			r.expect(r.join(done), events.Done, `{'log':[0,1,2,3,4,5]}`)
		})
	}
}

func TestARouterThatFailedRunsAgainWithItsTask(t *testing.T) {
	r := newRig(t, parallel("n", "sink"), map[string]nodes.Func{"n": logs, "sink": logs})
	var routed atomic.Int64
	var err error
	r.graph, err = graph.Define(object(`{'name':'test','code_version':'1',`+logState+`'nodes':{'n':{'func':'n'},'sink':{'func':'sink'}},
		'edges':[{'from':'START','to':'n'},{'from':'n','to':['sink'],'route':{'func':'pick'}}]}`),
		graph.Code{Routers: map[string]func(events.State) (events.Targets, error){"pick": func(events.State) (events.Targets, error) {
			if routed.Add(1) == 1 {
				return nil, errors.New("once")
			}
			return events.Targets{{Node: "sink"}}, nil
		}}})
	if err != nil {
		t.Fatal(err)
	}
	r.restart()
	r.expect(r.run("t", ""), events.Failed, `{'log':[]}`)
	r.expect(r.resume("t"), events.Done, `{'log':['n','sink']}`)
	r.ran(map[string]int{"n": 2, "sink": 1})
}

func TestTheStreamHoldsOneWritePerOutputAndNoState(t *testing.T) {
	r := newRig(t, `'state':{'kept':{},'log':{'reducer':'append'}},
		'nodes':{'w':{'script':'{‹log›: [‹out› + ‹put-%d› % state]}'},'sum':{'script':'{‹log›: [len(state[‹log›])]}'}},
		'edges':[{'from':'START','to':['w'],'route':'[Send(‹w›, i) for i in range(3)]'},{'from':'w','to':'sum'}]`, nil)
	r.run("t", `{'kept':'given once'}`)
	js, err := jetstream.New(natstest.Connect(t, r.store.URL(), nats.Token(r.store.Token())))
	if err != nil {
		t.Fatal(err)
	}
	stream, err := js.Stream(t.Context(), "FG_EVENTS")
	if err != nil {
		t.Fatal(err)
	}
	var writes []string
	var all string
	for seq := range stream.CachedInfo().State.LastSeq {
		message, err := stream.GetMsg(t.Context(), seq+1)
		if err != nil {
			t.Fatal(err)
		}
		all += string(message.Data)
		if strings.HasPrefix(message.Subject, "fg.write.") {
			writes = append(writes, text(object(string(message.Data))["update"]))
		}
	}
	if len(writes) != 4 || writes[3] != `{"log":[3]}` {
		t.Errorf("the writes are %v", writes)
	}
	for _, value := range []string{"given once", "output-0", "output-1", "output-2"} {
		if n := strings.Count(all, value); n != 1 {
			t.Errorf("%q is stored %d times", value, n)
		}
	}
}

func TestSnapshotsAreOnlyACache(t *testing.T) {
	r := newRig(t, `'state':{'n':{'reducer':'sum'}},'nodes':{'add':{'script':'{‹n›: 1}'}},
		'edges':[{'from':'START','to':'add'},{'from':'add','to':['add','END'],'route':'‹add› if state[‹n›] % 1000 else END'}]`, nil)
	r.run("other", `{'n':1}`)
	const want = `{'n':18446744073709552000}`
	r.expect(r.run("t", `{'n':18446744073709551616}`), events.Done, want)
	sound, _ := r.store.Snapshot(t.Context(), events.KeyOf("t"))
	foreign, _ := r.store.Snapshot(t.Context(), events.KeyOf("other"))
	head, _ := r.store.Head(t.Context(), events.KeyOf("t"))
	if sound == nil || foreign == nil {
		t.Fatal("no snapshot was taken")
	}
	for _, snapshot := range [][]byte{sound, foreign, sound[:len(sound)/2], []byte(strings.Replace(string(sound), "1844", "2844", 1)), []byte("x")} {
		if err := r.store.PutSnapshot(t.Context(), events.KeyOf("t"), head.Seq, snapshot); err != nil {
			t.Fatal(err)
		}
		r.restart()
		r.expect(r.resume("t"), events.Done, want)
	}
}

func TestLargeValuesAndLargeFanOuts(t *testing.T) {
	r := newRig(t, `'state':{'text':{},'n':{'reducer':'sum'}},
		'nodes':{'w':{'script':'{‹n›: 1}'},'grow':{'script':'{‹text›: state[‹text›] * 2}'}},
		'edges':[{'from':'START','to':['w'],'route':'[Send(‹w›, ‹x› * 300) for i in range(4000)]'},{'from':'w','to':'grow'}]`, nil)
	half := strings.Repeat("用", 1<<19)
	r.expect(r.run("t", `{'text':'`+half+`'}`), events.Done, `{'n':4000,'text':'`+half+half+`'}`)
}

func TestOnThreeNodes(t *testing.T) {
	t.Parallel()
	cluster := natstest.NewCluster(t)
	gate := make(chan struct{})
	r := rigOn(t, natstest.Open(t, streams.Config{URL: cluster.URL(), Replicas: 3}), parallel("ask", "fast", "slow"),
		map[string]nodes.Func{"ask": asks, "fast": logs, "slow": gated(gate)})
	done := r.background(r.Engine, r.request("t", "", ops.UntilStopped))
	r.awaitKept("t", 1)
	cluster.Leader("FG_EVENTS").Stop()
	close(gate)
	r.expect(r.join(done), events.Interrupted, `{'log':[]}`)
	r.restart()
	r.expect(r.resume("t", events.Answer{Value: "yes"}), events.Done, `{'log':['yes','fast','slow']}`)
	r.ran(map[string]int{"fast": 1, "slow": 1})
}
