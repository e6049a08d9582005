package patterns_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

type object = map[string]any

func TestPatterns(t *testing.T) {
	engine := open(t)
	files, _ := filepath.Glob("*.yaml")
	if len(files) != 43 {
		t.Fatalf("there are %d graphs", len(files))
	}
	for at, file := range files {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			g, err := foldgraph.Load[object](file)
			must(t, err)
			if warnings := g.Warnings(); len(warnings) > 0 {
				t.Errorf("it has warnings: %v", warnings)
			}
			must(t, engine.Serve(t.Context(), g))
			played := false
			for i, scenario := range scenarios {
				if scenario.pattern != at+1 {
					continue
				}
				p := &player{T: t, engine: engine, graph: g, thread: fmt.Sprint("scenario-", i)}
				for command := range strings.SplitSeq(scenario.commands, ";") {
					p.play(strings.Fields(command))
				}
				played = true
			}
			if !played {
				t.Error("it has no scenario")
			}
		})
	}
}

// open returns an engine on a server that has the stream which pattern 12 publishes to.
func open(t *testing.T) *foldgraph.Engine {
	conn := natstest.Connect(t, natstest.NewServer(t).URL())
	js, err := jetstream.New(conn)
	must(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "SPAWN", Subjects: []string{"spawn.>"}})
	must(t, err)
	engine, err := foldgraph.Open(t.Context(), foldgraph.Conn(conn))
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type player struct {
	*testing.T
	engine *foldgraph.Engine
	graph  *foldgraph.Graph[object]
	thread string
}

// play does what a command says, or waits until it holds.
func (p *player) play(command []string) {
	ctx, arguments := p.Context(), command[1:]
	switch verb := command[0]; verb {
	case "run": // with an input, if one is given
		input, _ := p.value(arguments).(object)
		_, err := p.graph.Run(ctx, p.engine, p.thread, input, foldgraph.Detach())
		must(p.T, err)
	case "signal": // its name, and perhaps a value
		must(p.T, p.engine.Signal(ctx, p.thread, arguments[0], p.value(arguments[1:])))
		sent := time.Now() // two in one millisecond would tie in a race
		natstest.Eventually(p, "the next millisecond", func() bool { return time.Since(sent) > time.Millisecond })
	case "answer", "unheard": // the second is an answer that must be refused
		_, err := p.graph.Resume(ctx, p.engine, p.thread, foldgraph.Answer(arguments[0]), foldgraph.Detach())
		if refused := errors.Is(err, foldgraph.ErrWrongCall); refused != (verb == "unheard") || err != nil && !refused {
			p.Fatalf("%v: %v", command, err)
		}
	case "cancel":
		must(p.T, p.engine.Cancel(ctx, p.thread))
	case "thread": // the commands that follow are for this one
		p.thread = arguments[0]
	case "waits": // just these nodes wait for a signal or a worker, in the thread and its subgraphs
		p.await(command, func(r foldgraph.Result[object]) bool { return slices.Equal(waiting(r), arguments) })
	default: // "log", or a status; then the nodes that have run, in order
		p.await(command, func(r foldgraph.Result[object]) bool {
			hasStatus := string(r.Status) == verb || verb == "log" && r.Status == foldgraph.Running
			return hasStatus && fmt.Sprint(r.State["log"]) == fmt.Sprint(arguments)
		})
	}
}

func (p *player) value(json []string) any {
	if len(json) == 0 {
		return object{}
	}
	value, err := events.ParseValue([]byte(json[0]))
	must(p.T, err)
	return value
}

func (p *player) await(command []string, holds func(foldgraph.Result[object]) bool) {
	var result foldgraph.Result[object]
	var err error
	defer func() {
		if p.Failed() {
			p.Logf("the thread stands at %+v (%v)", result, err)
		}
	}()
	natstest.Eventually(p, fmt.Sprint(command), func() bool {
		result, err = p.graph.State(p.Context(), p.engine, p.thread)
		return err == nil && holds(result)
	})
}

func waiting(r foldgraph.Result[object]) (nodes []string) {
	for _, wait := range r.Waiting {
		if wait.Kind != "graph" {
			nodes = append(nodes, wait.Node)
		}
	}
	slices.Sort(nodes)
	return nodes
}
