package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// thread is what the monitor knows of one thread ID. Beside the real fold's
// replay it keeps a model that shares no code with the fold.
type thread struct {
	m      *monitor
	key    events.Key
	replay *fold.Thread
	told   map[events.Digest]*events.Result // the replay's result at each record

	writes  map[events.Digest]*events.Write
	results map[string]uint64 // the sequence of each ticket's first write
	epochs  map[string]bool
	// approved has the tasks whose calls were told yes.
	approved map[string]bool
	// settled counts the records after which a question is rightly another: answers, forks and tombstones.
	settled int
	incarnation
}

// incarnation is the model of a thread from its first record to its tombstone.
type incarnation struct {
	last      *events.Record
	head      events.Digest
	epoch     string
	next      events.Targets
	logs      [][]any // the field log at each step
	requests  map[string]bool
	queued    []*events.Run
	signals   []*events.Record // of those that no barrier has folded
	accepted  map[string]int   // the index of the first record of each run
	overruled bool             // a new run has come since the thread last ran
	answers   []events.Answer  // of the open superstep
	handled   bool             // on_error has taken one of its tasks over
	races
	ledger ledger

	opened     map[string]bool // the epochs of its supersteps
	ownerEpoch string          // that of the task that a subgraph runs for
	claims     int             // in a row, by one runner
	forked     bool

	cancelledAt time.Duration
}

func newThread(m *monitor, key events.Key) *thread {
	t := &thread{
		m: m, key: key, replay: fold.New(m.definition), told: map[events.Digest]*events.Result{},
		writes: map[events.Digest]*events.Write{}, results: map[string]uint64{}, epochs: map[string]bool{},
		approved: map[string]bool{},
	}
	t.replay.Audit, t.replay.Inherited = true, m.inherited
	return t
}

func (t *thread) now() *events.Result { return t.replay.Result(events.TimeOf(time.Now())) }

func (t *thread) exists() bool { return t.last != nil && t.last.Type != events.TypeDelete }

func (t *thread) violate(check, format string, args ...any) {
	t.m.w.violate(check, "thread %s: %s", short(t.key), fmt.Sprintf(format, args...))
}

func (t *thread) take(event events.Event, copied bool) {
	w, digest := t.m.w, events.DigestOf(event.Data)
	if w.report.Violation != nil {
		return
	}
	if event.Write {
		w.note("  %s #%d %.12s %.400s", short(t.key), event.Seq, digest, event.Data)
		t.takeWrite(event, digest)
		return
	}
	w.note("  %s #%d %.12s %.1200s", short(t.key), event.Seq, digest, event.Data)
	r, err := events.ParseRecord(event.Data)
	if err != nil {
		t.violate(checkChain, "%v", err)
		return
	}
	t.checkLink(r, copied)
	if w.report.Violation != nil {
		return
	}
	previous, scheduled := t.last, t.next
	t.noteDecisions(r)
	t.model(r, digest, copied)
	if err := t.replay.ApplyParsed(r, digest); err != nil {
		t.violate(checkReplay, "the replay fails: %v", err)
		return
	}
	if r.Type == events.TypeBarrier {
		t.m.checkpoints[digest] = checkpoint{t.replay.Checkpoint().State(), t.logs[len(t.logs)-1]}
	}
	t.checkCallsEnded(r, scheduled)
	t.modelUndo(r, previous, copied)
	t.told[digest] = t.now()
	t.compare(t.told[digest])
}

func (t *thread) takeWrite(event events.Event, digest events.Digest) {
	write, err := events.ParseWrite(event.Data)
	if err != nil {
		return
	}
	t.writes[digest] = write
	if t.storedAt != nil {
		t.storedAt[write.Ticket] = append(t.storedAt[write.Ticket], event.Time)
	}
	if t.replay.OfferParsed(write, digest, event.Time) == fold.Accepted {
		t.results[write.Ticket] = event.Seq
	}
}

func (t *thread) checkLink(r *events.Record, copied bool) {
	index, parent, step := 0, events.Digest(""), len(t.logs)-1
	if t.exists() {
		index, parent = t.last.Index+1, t.head
	}
	if r.Type == events.TypeBarrier {
		step++
	}
	switch {
	case r.Index != index || r.Parent != parent || r.Step != step:
		t.violate(checkChain, "record %d of step %d is stored where record %d of step %d belongs",
			r.Index, r.Step, index, step)
	case t.last != nil && !t.exists() && !copied && r.Origin.Request == "":
		t.violate(checkDeleted, "a %s record that no caller asked for follows its tombstone", r.Type)
	case t.m.w.calm && t.exists() && t.last.Status == events.Running &&
		r.Type == events.TypeBarrier && r.Source != events.SourceLoop && r.Source != events.SourceUndo && r.Kept == nil:
		t.violate(checkKept, "a barrier from %s drops a live run", r.Source)
	}
}

func (t *thread) model(r *events.Record, digest events.Digest, copied bool) {
	if !t.exists() || r.Type == events.TypeDelete {
		t.incarnation = incarnation{requests: map[string]bool{}, opened: map[string]bool{}, accepted: map[string]int{}}
		t.ownerEpoch, _, _ = strings.Cut(r.Ticket, "-")
	}
	if !copied {
		t.m.w.count("record " + strings.TrimSpace(string(r.Type)+" "+string(r.Source)))
		t.noteRequest(r.Origin.Request)
	}
	if !copied {
		t.checkAnswers(r)
	}
	t.checkQueue(r)
	if r.Run != nil && r.Source != events.SourceRewind {
		t.queued = slices.DeleteFunc(t.queued, func(run *events.Run) bool { return run.ID == r.Run.ID })
	}
	t.answers = append(t.answers, r.Answers...)
	t.checkClaims(r)
	for _, failure := range r.Failures {
		write := t.writes[failure.Write]
		if write != nil && t.useSignals(tokens(write.Update["log"])) && r.Owner != "" {
			t.m.signalsUnsure = true
		}
	}
	t.handled = t.handled || slices.ContainsFunc(r.Failures, func(f events.Failure) bool { return f.Handled })
	switch r.Type {
	case events.TypeBarrier:
		t.modelBarrier(r)
		if r.Kept == nil {
			t.open(digest)
		} else {
			t.m.w.count("kept superstep")
		}
	case events.TypeFork:
		t.m.w.count("record fork")
		t.queued, t.signals, t.forked = nil, nil, true
		t.open(digest)
	case events.TypeRace:
		t.modelRace(r, copied)
	case events.TypeCancel:
		t.cancelledAt = t.m.w.now()
	case events.TypeEnqueue:
		t.queued = append(t.queued, r.Run)
	case events.TypeSignal:
		t.signals = append(t.signals, r)
	}
	t.checkSignals(r)
	t.last, t.head = r, digest
}

// checkClaims finds a runner that wakes itself with its own records. A few claims
// in a row are sound: each may dispatch a retry.
func (t *thread) checkClaims(r *events.Record) {
	t.claims++
	if r.Type != events.TypeClaim || r.Runner != t.last.Runner {
		t.claims = 0
	}
	if t.claims > 8 && t.m.w.calm {
		t.violate(checkIdle, "%s has claimed it %d times in a row", r.Runner, t.claims)
	}
}

func (t *thread) noteRequest(id string) {
	if id == "" {
		return
	}
	if t.requests[id] {
		t.violate(checkOnce, "the request %s has a second record", id)
	}
	t.requests[id], t.m.recorded[id] = true, true
}

func (t *thread) open(digest events.Digest) {
	t.epoch, t.answers, t.handled = string(digest[:24]), nil, false
	t.races = newRaces()
	t.epochs[t.epoch], t.opened[t.epoch] = true, true
}

func (t *thread) modelBarrier(r *events.Record) {
	var log []any
	if len(t.logs) > 0 {
		log = slices.Clip(t.logs[len(t.logs)-1])
	}
	switch r.Source {
	case events.SourceInput:
		if from := r.Run.Inherits; from != nil && slices.Contains(from.Fields, "log") {
			log = slices.Clip(t.m.checkpoints[from.Checkpoint].log)
		}
		log = append(log, tokens(r.Run.Input["log"])...)
	case events.SourceUpdate:
		log = append(log, tokens(r.Values["log"])...)
	case events.SourceRewind:
		log = t.logs[r.From.Step]
	case events.SourceLoop:
		log = append(log, t.folded(r)...)
	}
	t.logs, t.next = append(t.logs, log), r.Next
}

// folded returns the tokens of the writes that a barrier names.
func (t *thread) folded(r *events.Record) (log []any) {
	if len(r.Writes) != len(t.next) {
		t.violate(checkFolded, "step %d names %d writes for %d tasks", r.Step, len(r.Writes), len(t.next))
		return nil
	}
	t.checkChoiceStands(r)
	subgraphs, hasLosers, hasCalls := false, false, false
	for at, digest := range r.Writes {
		task, write := fmt.Sprint(t.epoch, "-", at), t.writes[digest]
		_, raced := t.chosen[at]
		called := t.next[at].Call != nil
		hasCalls = hasCalls || called
		switch {
		case digest == "" && (t.handled || raced || called):
			hasLosers = hasLosers || raced
			t.m.signalsUnsure = t.m.signalsUnsure || t.replay.Tasks()[at].Node.Subgraph != nil
		case write == nil || !strings.HasPrefix(write.Ticket, task+"."):
			t.violate(checkFolded, "step %d names the write %.12s, which is not a stored one of the task %s",
				r.Step, digest, task)
		case called: // its result is in a message
		case write.Updates != nil:
			subgraphs = true
			log = append(log, t.handedOver(r, fold.Subgraph{Node: t.next[at].Node, Task: task}, write)...)
		default:
			log = append(log, tokens(write.Update["log"])...)
		}
	}
	for _, answer := range t.answers {
		if !t.handled && !subgraphs && !hasLosers && !hasCalls && !slices.Contains(log, answer.Value) {
			t.violate(checkKept, "step %d has not seen the answer %v", r.Step, answer.Value)
		}
	}
	t.useSignals(log)
	return log
}

// handedOver returns the tokens of a subgraph's write, which are all that its thread has added.
func (t *thread) handedOver(r *events.Record, task fold.Subgraph, write *events.Write) (log []any) {
	for _, update := range write.Updates {
		log = append(log, tokens(update["log"])...)
	}
	t.m.w.count("folded subgraph")
	child := t.m.byKey[events.KeyOf(task.Thread(r.Thread))]
	if child != nil && len(child.logs) > 0 && events.KeyOf(r.Thread) == t.key {
		added := child.logs[len(child.logs)-1][len(child.logs[0]):]
		if child.last.Status != events.Done || !slices.Equal(log, added) {
			t.violate(checkFolded, "step %d folds %v from a subgraph that is %s, and has added %v",
				r.Step, log, child.last.Status, added)
		}
	}
	return log
}

func tokens(v any) []any {
	list, _ := v.([]any)
	return list
}

// compare holds the real fold to the model.
func (t *thread) compare(result *events.Result) {
	if len(t.logs) == 0 {
		return
	}
	log, seen := t.logs[len(t.logs)-1], map[any]bool{}
	if got := tokens(result.Values["log"]); !slices.Equal(got, log) {
		t.violate(checkFolded, "the state has the log %v, and the events give %v", got, log)
	}
	for _, token := range log {
		if seen[token] && !isCall(token) {
			t.violate(checkFolded, "%v is folded twice", token)
		}
		seen[token] = true
	}
	for _, ask := range result.Interrupts {
		if slices.ContainsFunc(t.answers, func(a events.Answer) bool { return a.Interrupt == ask.ID }) {
			t.violate(checkKept, "the interrupt %s is open again after its answer", ask.ID)
		}
	}
	if len(result.Queued) != len(t.queued) {
		t.violate(checkKept, "%d runs are queued, and the events give %d", len(result.Queued), len(t.queued))
	}
}

// unfinished says why the thread must still go on by itself, or is empty.
func (t *thread) unfinished() string {
	switch {
	case !t.exists():
		return ""
	case t.last.Status == events.Running:
		return fmt.Sprintf("is running, and waits for %+v", t.now().Waiting)
	case slices.ContainsFunc(t.queued, t.mayStart):
		return "has a queued run"
	case t.last.Status == events.Interrupted && t.last.Owner == "" &&
		slices.ContainsFunc(t.told[t.head].Interrupts, func(ask events.Interrupt) bool { return ask.Expires != 0 }):
		return "has an interrupt that expires"
	}
	return ""
}

// isCall reports whether a token is a caller's. A request may act on a thread and
// again on a fork of it that has taken its ID, so checkOnce counts these.
func isCall(token any) bool {
	text, _ := token.(string)
	return strings.HasPrefix(text, "run-") || strings.HasPrefix(text, "update-")
}
