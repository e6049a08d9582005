package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// rereadAfter is how long a thread may be silent before its last record is read,
// since another process may be the one that drives it.
const rereadAfter = time.Second

// progress is how far one thread's run has come.
type progress struct {
	thread string
	began  time.Time

	mutex    sync.Mutex
	header   *events.Header // of the last record known
	heard    time.Time      // when that was
	next     events.Targets // the open superstep's tasks, if this process has scheduled them
	finished int
	queued   string // the run that this process has enqueued, if any
	started  bool   // and it has had its turn
}

func newProgress(thread string) *progress {
	return &progress{thread: thread, began: time.Now()}
}

var _ ops.TaskObserver = (*progress)(nil)

func (p *progress) Ignored(fold.Verdict) {}

func (p *progress) Committed(_ *fold.Thread, e fold.Effects, _ time.Duration) {
	record := e.Record
	if record.Thread != p.thread {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.header, p.heard = &record.Header, time.Now()
	if e.Checkpoint != nil {
		p.next, p.finished = record.Next, 0
	}
	for _, change := range e.Runs {
		if change.Event == fold.RunQueued {
			p.queued = change.Call
		}
		p.started = p.started || change.BeginsCall() && change.Call == p.queued
	}
}

func (p *progress) Finished(task *events.Task, write *events.Write) {
	if task.Thread == p.thread && write.Error == nil && !write.Pauses() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.finished++
	}
}

// enqueued is the ID of this process's run if that had to wait for its turn.
func (p *progress) enqueued() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.queued
}

// headerReader reads the header of the thread's last record.
type headerReader func(context.Context) (*events.Header, error)

func (p *progress) line(ctx context.Context, read headerReader) string {
	p.reread(ctx, read)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.describe(time.Now())
}

func (p *progress) reread(ctx context.Context, read headerReader) {
	p.mutex.Lock()
	fresh := time.Since(p.heard) < rereadAfter
	p.mutex.Unlock()
	if fresh {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rereadAfter)
	defer cancel()
	header, err := read(ctx)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.heard = time.Now()
	if err == nil && (p.header == nil || header.Index > p.header.Index) {
		if p.header != nil && header.Step != p.header.Step {
			p.next = nil
		}
		p.header = header
	}
}

func (p *progress) describe(now time.Time) string {
	parts := []string{now.Sub(p.began).Truncate(time.Second).String()}
	if p.header == nil {
		return parts[0] + " · starting"
	}
	if p.queued != "" && !p.started && p.header.Queued > 0 {
		parts = append(parts, "queued behind another run")
	}
	parts = append(parts, fmt.Sprintf("step %d", p.header.Step+1))
	if len(p.next) > 0 && len(p.header.Waiting) == 0 { // a wait names its node, and the line is short
		nodes := make([]string, len(p.next))
		for i, target := range p.next {
			nodes[i] = target.Node
		}
		parts = append(parts, nodeList(nodes))
	}
	if p.finished > 0 && len(p.next) > 1 {
		parts = append(parts, fmt.Sprintf("%d of %d done", p.finished, len(p.next)))
	}
	for _, wait := range p.header.Waiting {
		if wait.Deadline == 0 || wait.Deadline.Std().After(now) {
			parts = append(parts, describeWait(wait, now))
		}
	}
	return strings.Join(parts, " · ")
}

func describeWait(wait events.Wait, now time.Time) string {
	text := wait.Node + " "
	switch wait.Kind {
	case "interrupt":
		text += "waits for an answer"
	case "limit":
		text += "waits for the limit " + wait.Name
	case "retry":
		text += "waits to try again"
	default:
		text += graph.Kind(wait.Kind).Waiting(wait.Name)
	}
	if wait.Deadline != 0 {
		text += fmt.Sprintf(" (%s left)", wait.Deadline.Std().Sub(now).Round(time.Second))
	}
	return text
}
