package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/feed"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/streams"
)

// triggerID is a trigger and its source. Its scripts are read from the current
// deployment for each message, so a new version changes them without a restart.
type triggerID struct {
	graph, name     string
	stream, subject string
	cron, timezone  string
}

func idOf(g *graph.Graph, t *graph.Trigger) triggerID {
	return triggerID{g.Name, t.Name, t.Stream, t.Subject, t.Cron, t.Timezone}
}

// in returns the trigger as g defines it, or nil.
func (id triggerID) in(g *graph.Graph) *graph.Trigger {
	if at := slices.IndexFunc(g.Triggers, func(t *graph.Trigger) bool { return idOf(g, t) == id }); at >= 0 {
		return g.Triggers[at]
	}
	return nil
}

// hasSourceOf reports whether t is this trigger, perhaps with another subject.
func (id triggerID) hasSourceOf(t *graph.Trigger) bool {
	return t.Name == id.name && t.Stream == id.stream && t.Cron == id.cron && t.Timezone == id.timezone
}

// trigger is one that is being served.
type trigger struct {
	*Server
	triggerID
	since time.Time  // when it was deployed
	feed  *feed.Feed // nil for a schedule
	last  lastLook
	run   func(context.Context)
	stop  func()
}

// triggers serves the triggers of the deployed graphs. Every service serves them all.
type triggers struct {
	*Server
	mutex  sync.Mutex
	served map[triggerID]*trigger
	graphs map[string]*graph.Graph // as they are deployed, by name
}

func newTriggers(s *Server) *triggers { return &triggers{Server: s, served: map[triggerID]*trigger{}} }

// follow starts and stops triggers, to match the graphs. One goroutine calls it.
func (ts *triggers) follow(ctx context.Context, graphs []*graph.Graph) (err error) {
	wanted, named := map[triggerID]*graph.Trigger{}, map[string]*graph.Graph{}
	for _, g := range graphs {
		named[g.Name] = g
		for _, t := range g.Triggers {
			wanted[idOf(g, t)] = t
		}
	}
	for id, t := range ts.served {
		if wanted[id] == nil {
			ts.retire(ctx, t)
		}
	}
	for id, definition := range wanted {
		if ts.served[id] == nil {
			err = errors.Join(err, ts.prepare(ctx, id, definition))
		}
	}
	ts.mutex.Lock()
	ts.graphs = named
	ts.mutex.Unlock()
	// None runs before all are known, since a signal may have to wait for another trigger.
	for _, t := range ts.served {
		if t.stop == nil {
			t.stop = background(ts.ctx, t.run)
		}
	}
	return err
}

func (ts *triggers) retire(ctx context.Context, t *trigger) {
	t.stop()
	ts.mutex.Lock()
	delete(ts.served, t.triggerID)
	ts.mutex.Unlock()
	if t.feed != nil {
		t.complain("the consumer of a trigger that is no longer deployed remains", t.feed.Remove(ctx))
	}
}

func (ts *triggers) prepare(ctx context.Context, id triggerID, definition *graph.Trigger) error {
	since, err := ts.deployedSince(ctx, id)
	if err != nil || since.IsZero() { // or the next deployment has come already
		return err
	}
	t := &trigger{Server: ts.Server, triggerID: id, since: since}
	t.run = func(ctx context.Context) { t.tick(ctx, definition.Next) }
	if id.stream != "" {
		if t.feed, err = t.openSource(ctx, definition.DeliverAll); err != nil {
			return err
		}
		t.run = t.read
	}
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	ts.served[id] = t
	return nil
}

// deployedSince is when the trigger got its stream or its schedule, by the server's
// clock. It is zero if the current deployment lacks the trigger.
func (ts *triggers) deployedSince(ctx context.Context, id triggerID) (since time.Time, _ error) {
	var deployments []link.Message
	for m, err := range ts.link.Messages(ctx, ts.layout.DataStream(), ts.layout.Deployment(layout.Token(id.graph)), 0) {
		if err != nil {
			return since, err
		}
		deployments = append(deployments, m)
	}
	for _, m := range slices.Backward(deployments) {
		var d streams.Deployment
		if err := events.Unmarshal(m.Data, &d); err != nil {
			return since, fmt.Errorf("%w: the deployment at sequence %d: %w", streams.ErrDamaged, m.Seq, err)
		}
		g, err := ts.stack.Reader().Definition(d.Version)
		if outage(err) {
			return since, err
		}
		if err != nil || !slices.ContainsFunc(g.Triggers, id.hasSourceOf) { // a damaged old definition only ends the search
			break
		}
		since = m.Time
	}
	return since, nil
}

// wait is called once the server's context has ended, and follow has returned.
func (ts *triggers) wait() {
	for _, t := range ts.served {
		t.stop()
	}
}

func (t *trigger) complain(message string, err error) {
	t.warn(message, err, zap.String("graph", t.graph), zap.String("trigger", t.name))
}
