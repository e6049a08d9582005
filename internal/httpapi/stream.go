package httpapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// stream sends one run as server-sent events.
type stream struct {
	*exchange
	streamOptions
	thread, run string

	// at is how far the client has come. It is ahead of the log's events while
	// those that the client has had are passed over.
	at      position
	sent    tally
	shown   *int // the step whose state the client has without this stream; may be nil
	filter  watch.CallFilter
	state   *fold.Checkpoint // the thread's last
	between int              // counts the frames that are no record's, to make their IDs differ
	result  *events.Result   // once the run has stopped
	sentAt  time.Time        // of the last byte
}

func (a *API) watch(s *stream, options watch.Options) (*watch.Watcher, error) {
	options.Subgraphs = s.subgraphs
	return a.engine.Watch(s.ctx, ops.WatchRequest{Caller: s.caller(), Thread: s.thread, Options: options})
}

func (a *API) streamRun(x *exchange) error {
	request, err := a.prepareRun(x, false)
	if err != nil {
		return err
	}
	s := &stream{exchange: x, streamOptions: request.stream, thread: request.Thread}
	w, err := a.watch(s, watch.Options{}) // before the run starts, so that none of its chunks is missed
	if err != nil {
		return err
	}
	defer w.Close()
	outcome, err := a.submit(x, request)
	if err != nil {
		return err
	}
	defer a.cancelIfGone(x, request.cancelOnDisconnect, s.thread, outcome.Call)
	s.run, s.at = outcome.Call, position{cursor: w.Origin.Cursor}
	earlier, err := a.repeatedRun(x, outcome)
	if err != nil {
		return err
	}
	if earlier != nil {
		s.at = position{cursor: earlier.From}
		return a.followFrom(s, earlier, true)
	}
	if err := s.open(true); err != nil {
		return err
	}
	if stopped(outcome) && !outcome.Changed {
		values, err := a.valuesIn(x, outcome.Result)
		if err != nil {
			return err
		}
		return s.sendStanding(outcome.Result, values)
	}
	err = s.follow(w)
	if err == nil && s.result != nil {
		a.deleteIfDone(x, request, s.result)
	}
	return err
}

func (a *API) joinStream(x *exchange) error {
	run, err := a.findRun(x)
	if err != nil {
		return err
	}
	s := &stream{exchange: x, thread: run.Thread, run: run.ID, at: position{cursor: run.From}}
	s.streamOptions = x.in.streamOptions(settingsOf(run).streamOptions(defaultStream))
	cancels, shown := x.in.flag("cancel_on_disconnect"), x.in.step("checkpoint_id", x.in.text("checkpoint_id"))
	x.in.ignore("namespace") // the client filters by it
	if err := x.in.done(); err != nil {
		return err
	}
	resumes, err := s.resumeFrom(x.r.Header.Get("Last-Event-ID"))
	if err != nil {
		return err
	}
	if !resumes && run.Started && shown > run.From.Step() && shown <= run.Until.Step() {
		s.shown = &shown
	}
	if !run.Active() && s.at.cursor.String() >= run.Until.String() {
		return errors.Join(s.open(false), s.end(runStatus(run.Status)))
	}
	defer a.cancelIfGone(x, cancels, run.Thread, run.ID)
	return a.followFrom(s, run, !resumes)
}

// followFrom sends a run's events from the stream's position on.
func (a *API) followFrom(s *stream, run *views.Call, withMetadata bool) error {
	w, err := a.watch(s, watch.Options{After: new(s.at.cursor), Since: run.Created.Std()})
	if err != nil {
		return err
	}
	defer w.Close()
	if err := s.open(withMetadata); err != nil {
		return err
	}
	return s.follow(w)
}

// resumeFrom moves on to the client's last event. Clients send -1 or 0 for none.
func (s *stream) resumeFrom(id string) (resumes bool, _ error) {
	if id == "" || id == "-1" || id == "0" {
		return false, nil
	}
	last, err := parseEventID(id, &s.sent)
	if err == nil && last.cursor.String() >= s.at.cursor.String() {
		s.at = last
	}
	return true, err
}

func (s *stream) open(withMetadata bool) error {
	s.w.Header().Set("Content-Location", s.runPath(s.run))
	s.w.Header().Set("Location", s.runPath(s.run)+"/stream")
	if err := s.begin("text/event-stream"); err != nil || !withMetadata {
		return err
	}
	metadata := object{"run_id": s.run, "thread_id": s.thread, "attempt": 1}
	return errors.Join(s.write(s.at.String(), "metadata", metadata), s.flush())
}

// follow sends events until the run stops.
func (s *stream) follow(w *watch.Watcher) error {
	s.filter, s.state = watch.CallFilter{Call: s.run, Started: w.Origin.Call == s.run}, w.Origin.Checkpoint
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
		case !isUnavailable(err):
			return s.fail(problemJSON(err))
		}
		err = errors.Join(err, s.flush())
		if err != nil || over {
			return err
		}
	}
}

func (s *stream) take(e *watch.Event) (over bool, _ error) {
	own, started := len(e.Path) == 0, s.filter.Started
	if own && e.Kind == watch.Checkpoint {
		s.state = e.Checkpoint
	}
	if err := e.Deletion(); err != nil {
		return true, s.fail(problemJSON(err))
	}
	if s.filter.Drops(e) {
		return true, s.end(interrupted)
	}
	if !s.filter.Admits(e) || s.isShown(e) {
		s.pass(e.Cursor)
		return false, nil
	}
	var frames []frame
	if !started && resumes(e) { // a resume makes no checkpoint, and yet its stream begins with the values
		frames = append(openCallFrames(s.state), valuesFrame(s.state))
	}
	where := scope{root: s.thread}
	for _, step := range e.Path {
		where = where.child(step.Node, step.Task)
	}
	if err := s.sendFrames(append(frames, s.framesOf(e, where)...), where, e.Cursor); err != nil {
		return true, err
	}
	if own && e.Kind == watch.Checkpoint {
		s.sent.endStep()
	}
	if !own || e.Kind != watch.Stop {
		s.pass(e.Cursor)
		return false, nil
	}
	s.result = e.Result
	return true, s.conclude(e.Status, e.Result.Error)
}

// isShown reports whether an event is part of the state that the client has said it has.
func (s *stream) isShown(e *watch.Event) bool {
	own := len(e.Path) == 0
	if s.shown == nil || own && e.Kind == watch.Stop {
		return false
	}
	step := e.Cursor.Step()
	return step < *s.shown || step == *s.shown && own && e.Kind == watch.Checkpoint
}

func resumes(e *watch.Event) bool {
	return e.Kind == watch.Record && slices.ContainsFunc(e.Effects.Runs, func(change fold.RunChange) bool {
		return change.Event == fold.RunResumed
	})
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
		case f.unless != nil && f.unless(), !s.sent.admit(f):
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

// sendStanding tells where the thread stands, for a request that found nothing to do.
func (s *stream) sendStanding(result *events.Result, values object) error {
	frames := append([]frame{fixed(modeValues, values)}, pauseFrames(result, func() object { return values })...)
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
	return s.write(s.at.String()+".end", "end", object{"run_id": s.run, "status": status})
}

func (s *stream) write(id, event string, data any) error {
	text, err := encode(data)
	if err != nil {
		return err
	}
	return s.send(fmt.Appendf(nil, "id: %s%v\nevent: %s\ndata: %s\n\n", id, &s.sent, event, text))
}

func (s *stream) send(data []byte) error {
	s.sentAt = time.Now()
	return s.exchange.send(data)
}
