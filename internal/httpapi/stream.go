package httpapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// position is an event's ID: a place in the log, and how many frames of the record
// after it have been sent.
type position struct {
	cursor watch.Cursor
	frames int
}

func (p position) String() string { return fmt.Sprintf("%v.%d", p.cursor, p.frames) }

func parsePosition(id string) (p position, err error) {
	cursor, rest, _ := strings.Cut(id, ".")
	frames, _, _ := strings.Cut(rest, ".")
	if p.cursor, err = watch.ParseCursor(cursor); err == nil {
		p.frames, err = strconv.Atoi(frames)
	}
	if err != nil || p.frames < 0 {
		return p, wrongCall("%.64q is not the ID of an event; send Last-Event-ID as the stream gave it", id)
	}
	return p, nil
}

// stream sends one run as server-sent events.
type stream struct {
	*exchange
	view
	thread, call string

	// at is how far the client has come. It is ahead of the log's events while
	// those that the client has had are passed over.
	at      position
	started bool
	state   *fold.Checkpoint // the thread's last
	between int              // counts the frames that are no record's, to make their IDs differ
	result  *events.Result   // once the run has stopped
	sentAt  time.Time        // of the last byte
}

func (a *API) streamRun(x *exchange) error {
	o, err := readOrder(x, false)
	if err != nil {
		return err
	}
	w, err := watch.Open(x.ctx, a.stack.Store, a.stack.Reader(), o.thread, watch.Options{Subgraphs: o.view.subgraphs})
	if err != nil {
		return err
	}
	defer w.Close()
	outcome, err := a.submit(x, o)
	if err != nil {
		return err
	}
	defer a.cancelIfGone(x, o.cancelOnDisconnect, o.thread, outcome.Call)
	s := &stream{exchange: x, view: o.view, thread: o.thread, call: outcome.Call, at: position{cursor: w.Origin.Cursor}}
	earlier, err := a.repeatedRun(x, outcome)
	if err != nil {
		return err
	}
	if earlier != nil {
		s.at = position{cursor: earlier.from}
		return a.followFrom(s, true)
	}
	if err := s.open(true); err != nil {
		return err
	}
	if stopped(outcome) && !outcome.Changed {
		values, err := a.valuesIn(outcome.Result)
		if err != nil {
			return err
		}
		return s.restate(outcome.Result, values)
	}
	if err = s.follow(w); err == nil && s.result != nil {
		a.complete(x, o, s.result.Status, s.result.Head)
	}
	return err
}

func (a *API) joinStream(x *exchange) error {
	_, r, err := a.findRun(x)
	if err != nil {
		return err
	}
	s := &stream{exchange: x, thread: r.thread, call: r.id, at: position{cursor: r.from}}
	s.view = x.in.view(r.settings().view(view{modes: []string{modeValues}}))
	cancels := x.in.flag("cancel_on_disconnect")
	if err := x.in.done(); err != nil {
		return err
	}
	resumes, err := s.resumeFrom(x.r.Header.Get("Last-Event-ID"))
	if err != nil {
		return err
	}
	if !r.active() && s.at.cursor.String() >= r.until.String() {
		return errors.Join(s.open(false), s.end(r.status))
	}
	defer a.cancelIfGone(x, cancels, r.thread, r.id)
	return a.followFrom(s, !resumes)
}

// followFrom sends a run's events from the stream's position on.
func (a *API) followFrom(s *stream, greets bool) error {
	from := s.at.cursor
	w, err := watch.Open(s.ctx, a.stack.Store, a.stack.Reader(), s.thread, watch.Options{After: &from, Subgraphs: s.subgraphs})
	if err != nil {
		return err
	}
	defer w.Close()
	if err := s.open(greets); err != nil {
		return err
	}
	return s.follow(w)
}

// resumeFrom moves on to the client's last event. Clients send -1 or 0 for none.
func (s *stream) resumeFrom(id string) (resumes bool, _ error) {
	if id == "" || id == "-1" || id == "0" {
		return false, nil
	}
	last, err := parsePosition(id)
	if err == nil && last.cursor.String() >= s.at.cursor.String() {
		s.at = last
	}
	return true, err
}

func (s *stream) open(greets bool) error {
	s.w.Header().Set("Content-Location", s.runPath(s.call))
	s.w.Header().Set("Location", s.runPath(s.call)+"/stream")
	if err := s.begin("text/event-stream"); err != nil || !greets {
		return err
	}
	return errors.Join(s.write(s.at.String(), "metadata", object{"run_id": s.call, "thread_id": s.thread, "attempt": 1}), s.flush())
}

// follow sends events until the run stops.
func (s *stream) follow(w *watch.Watcher) error {
	s.started, s.state = w.Origin.Call == s.call, w.Origin.Checkpoint
	s.sentAt = time.Now()
	for {
		// Most events of a busy run may be of modes that the client has not asked for.
		ctx, cancel := context.WithDeadline(s.ctx, s.sentAt.Add(heartbeat))
		event, err := w.Next(ctx)
		quiet := err != nil && errors.Is(err, ctx.Err()) && s.ctx.Err() == nil
		cancel()
		over := false
		switch {
		case quiet:
			err = s.send([]byte(": ping\n")) // a blank line after it would be an empty event to some clients
		case err == nil:
			over, err = s.take(&event)
		case !passing(err):
			return s.fail(problemJSON(err))
		}
		if err = errors.Join(err, s.flush()); err != nil || over {
			return err
		}
	}
}

func (s *stream) take(e *watch.Event) (over bool, _ error) {
	own, frames := len(e.Path) == 0, []frame(nil)
	if own && e.Kind == watch.Checkpoint {
		s.state = e.Checkpoint
	}
	switch {
	case own && e.Status == events.Deleted:
		return true, s.fail(problemJSON(history.NoThread(s.thread, e.Record)))
	case own && e.Call != s.call && s.started && e.Kind != watch.Stop && e.Record != nil:
		return true, s.end(interrupted) // another call took over after a crash
	case own && e.Call != s.call, !own && !s.started:
		s.pass(e.Cursor)
		return false, nil
	case !s.started && e.Kind == watch.Record && e.Record.Type == events.TypeResume:
		frames = append(frames, valuesFrame(s.state))
	}
	s.started = true
	where := scope{root: s.thread}
	for _, step := range e.Path {
		where = where.child(step.Node, step.Task)
	}
	if err := s.sendFrames(append(frames, framesOf(e, where, s.call)...), where, e.Cursor); err != nil {
		return true, err
	}
	if !own || e.Kind != watch.Stop {
		s.pass(e.Cursor)
		return false, nil
	}
	s.result = e.Result
	return true, s.conclude(e.Status, e.Result.Error)
}

func (s *stream) pass(cursor watch.Cursor) {
	if cursor != s.at.cursor {
		s.at = position{cursor: cursor}
	}
}

// sendFrames leaves out what the client has had. The frames of a record, which
// moves the cursor, are numbered; those of tasks and subgraphs lie between records.
func (s *stream) sendFrames(frames []frame, where scope, cursor watch.Cursor) error {
	ofRecord := cursor != s.at.cursor
	for i, f := range frames {
		id := ""
		switch {
		case !slices.Contains(s.modes, f.mode), ofRecord && i < s.at.frames, !ofRecord && s.at.frames > 0:
			continue
		case ofRecord:
			s.at.frames = i + 1
			id = s.at.String()
		default:
			s.between++
			id = fmt.Sprintf("%v.%d", s.at, s.between)
		}
		if err := s.write(id, eventName(f.mode, where), f.data()); err != nil {
			return err
		}
	}
	return nil
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

func eventName(mode string, where scope) string {
	name := strings.TrimSuffix(mode, "-tuple")
	if where.namespace != "" {
		name += "|" + oneLine.Replace(where.namespace)
	}
	return name
}

// restate answers an order that had nothing to do with where the thread stands.
func (s *stream) restate(result *events.Result, values object) error {
	frames := append([]frame{fixed(modeValues, values)}, pauseFrames(result)...)
	if err := s.sendFrames(frames, scope{root: s.thread}, s.at.cursor); err != nil {
		return err
	}
	return s.conclude(result.Status, result.Error)
}

func (s *stream) conclude(status events.Status, failure *events.Error) error {
	if status == events.Failed && failure != nil {
		return s.fail(errorJSON(failure))
	}
	return s.end(runStatus(status))
}

func (s *stream) fail(failure object) error {
	return errors.Join(s.write(s.at.String()+".error", "error", failure), s.end(failed))
}

func (s *stream) end(status string) error {
	return s.write(s.at.String()+".end", "end", object{"run_id": s.call, "status": status})
}

func (s *stream) write(id, event string, data any) error {
	text, err := encode(data)
	if err != nil {
		return err
	}
	return s.send(fmt.Appendf(nil, "id: %s\nevent: %s\ndata: %s\n\n", id, event, text))
}

func (s *stream) send(data []byte) error {
	s.sentAt = time.Now()
	return s.exchange.send(data)
}
