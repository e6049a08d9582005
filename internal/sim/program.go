package sim

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/nodes"
)

const maxResults = 60

var signalNames = []string{"go", "paid"}

// program is a world's graph, and what its nodes do.
type program struct {
	w        *world
	root     *graph.Graph
	codeless *graph.Graph // root, as a process without its Go functions has it
	graphs   []*graph.Graph
	habits   map[string]*habit // by node
	padding  string            // makes threads large enough to be cached and to get snapshots
	results  int
	undoes   bool
}

// habit is how a node behaves.
type habit struct {
	failures float64
	asks     int
	expires  time.Duration
	goTo     string
	field    string
	tools    []string // of a model
}

func newProgram(w *world) *program {
	p := &program{w: w, habits: map[string]*habit{}, undoes: w.chance(0.3)}
	if w.long {
		p.padding = strings.Repeat("-", 24<<10)
	} else if w.chance(0.15) {
		p.padding = strings.Repeat("-", 3<<10)
	}
	p.root = p.draw("n", 0)
	w.note("graph %s", p.root.Encode())
	return p
}

func (p *program) addHabit(node string) {
	d := p.w.dice
	p.habits[node] = &habit{
		failures: pick(d, 0, 0, 0.1, 0.4),
		asks:     pick(d, 0, 0, 0, 0, 0, 0, 1, 1, 2),
		expires:  pick(d, 0, 0, 500*time.Millisecond, 4*time.Second),
		field: pick(d, "set", "most", "least", "keys", "chat", "chat",
			"mixed", "mixed", "window", "window", "single"),
	}
}

func (p *program) register(in *process) {
	funcs := map[string]nodes.Func{}
	for node := range p.habits {
		funcs[node] = in.runNode
	}
	for _, g := range p.graphs {
		in.service.Register(g, funcs)
	}
}

func (p *program) graphFor(in *process) *graph.Graph {
	if in.hasCode {
		return p.root
	}
	if p.codeless == nil {
		var err error
		p.codeless, err = graph.Decode(p.root.Encode())
		if err != nil {
			panic(err) // it has just been encoded
		}
	}
	return p.codeless
}

// runNode is the function of every Go node. It ends when the scheduler says so.
func (p *process) runNode(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
	select {
	case write := <-p.begin(ctx, &call.Task):
		return write, nil
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
}

func (p *process) begin(ctx context.Context, task *events.Task) <-chan *events.Write {
	w, done := p.w, make(chan *events.Write, 1)
	p.arrive("task "+task.Ticket, func() {
		w.monitor.taskStarts(p, started{task, ctx})
		w.monitor.noteActs(task)
		p.deliver(w.upTo(w.taskTime), func() { done <- w.program.perform(task) })
	})
	return done
}

// perform gives another result each time, so that it shows which one was folded.
func (p *program) perform(task *events.Task) *events.Write {
	d, h := p.w.dice, p.habits[task.Node]
	p.results++
	token := fmt.Sprint("result-", p.results)
	switch {
	case p.results > maxResults: // an interrupt that expires renews max_steps, so a loop with one might not end
	case d.chance(h.failures):
		return &events.Write{Error: &events.Error{Message: token + " fails"}}
	case d.chance(h.failures / 10):
		return &events.Write{Update: object{"count": "not a number"}}
	case len(task.Answers) < h.asks && h.expires > 0:
		expires := events.TimeOf(time.Now().Add(h.expires))
		return &events.Write{Interrupt: events.Some(token), Expires: expires, Default: "default-" + token}
	case len(task.Answers) < h.asks:
		return &events.Write{Interrupt: events.Some(token)}
	}
	log := append([]any{token}, task.Answers...)
	write := &events.Write{Update: object{"log": log, "count": int64(1), h.field: p.valueFor(h.field)}}
	if p.padding != "" {
		write.Update["pad"] = p.padding
	}
	if h.goTo != "" && d.chance(0.5) {
		write.Goto = events.Targets{{Node: h.goTo}}
	}
	if h.tools != nil && p.results <= maxResults && d.chance(0.7) {
		write.Calls = p.calls(h.tools, token)
	}
	return write
}

func (p *program) valueFor(field string) any {
	n := p.w.Int64N(5)
	switch field {
	case "set", "window":
		return []any{n}
	case "keys":
		return object{fmt.Sprint("k", n): p.w.Int64N(100)}
	case "chat":
		if n < 2 {
			return []any{object{"id": fmt.Sprint("m", n), "text": p.w.Int64N(100)}}
		}
		return []any{object{"text": n}}
	}
	return n
}
