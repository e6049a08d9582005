package fold

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

const (
	// epochDigits is how much of a record's digest names the superstep that it opens.
	epochDigits      = 24
	ticketCodeDigits = 16
)

type phase uint8

const (
	open      phase = iota // it needs a result, or has one that no record has named
	asking                 // it waits for an answer
	failed                 // it has used its attempts
	handled                // it has failed, and on_error has taken over or its caller is told
	tolerated              // it has failed, and its race was won without it
	abandoned              // the run has given it up for good
)

type task struct {
	node  *graph.Node
	input events.Optional

	phase    phase
	dispatch int // counts its tickets
	admitted int // the last of them that its limit has let through, or 0
	failures int // across resumes
	tries    int // failures in this run or resume
	since    events.Time
	retryAt  events.Time
	until    events.Time // what its until script has returned
	reopened int         // the index of the record that last gave it another turn

	restarted   bool // a runner may have begun its present attempt, and was stopped
	sleepsLater bool // it is a sleep beyond the first that its node's concurrency lets begin

	exposure
	call   call
	called called
	undoes *Debt // set if it is an undo

	results   []*result // the valid writes for its ticket; the first counts
	asks      []events.Interrupt
	answers   []events.Answer
	decided   *events.Approval // its own, with the answers that have decided it
	failure   *events.Error
	signal    *Signal   // the one that a signal node has taken
	forwarded []*Signal // those for a subgraph

	held     bool        // it is kept out of its queue, so its timeout has not started
	sentAt   events.Time // when it was last sent after being held
	failedAt events.Time

	usedSignals []string // the IDs of those that a failed subgraph had taken
	queued      bool     // it is or has been a worker's, under some definition
	won         bool     // a record has named it a winner of its race
	handedBack  bool     // a record has said that its subgraph has ended, so it gets no more signals
	outdated    bool     // a migration has changed what its present attempt was given
}

// result is a valid write for an open ticket.
type result struct {
	digest events.Digest
	write  *events.Write
	time   events.Time

	// Set when it is checked.
	checked      bool
	contribution *Contribution
	failure      *events.Error
	fetched      map[string]any

	// Set when an audit has run its approval again.
	rerun   bool
	forgery string // how it differs, if it does
}

// superstep is the tasks of one checkpoint. A fork starts it afresh.
type superstep struct {
	held int         // about the memory of the writes that it has accepted
	sent events.Size // of the Sends of the results that it has checked

	epoch   string
	secret  string // makes its tickets; empty in format 1
	time    events.Time
	started bool // it has been running
	tasks   []task
	// haltedAt is set while the run awaits its calls in flight, before an undo.
	haltedAt  events.Time
	wasHalted bool
	// relays is set once a task in a race has asked a question, here or in a subgraph.
	relays bool
	// early are the writes that came before their tickets were issued. A runner
	// that read one late may have taken it, so a replay must be able to.
	early map[events.Digest]*result

	// These are derived when they are needed. The forecast takes each result at its word.
	agenda, forecast *agenda
}

func newSuperstep(c *Checkpoint, at events.Time) (*superstep, error) {
	s := &superstep{time: at, tasks: make([]task, len(c.Record.Next))}
	for i, target := range c.Record.Next {
		node := c.state.graph.Nodes[target.Node]
		if node == nil {
			return &superstep{}, fmt.Errorf("it schedules %q, which is not a node", target.Node)
		}
		if target.Call == nil && node.AsksFirst() && !c.Record.Undoing {
			return &superstep{}, fmt.Errorf("it schedules %q, which must ask first, and nothing has called it", node.Name)
		}
		if target.Call != nil && node.AsksFirst() {
			node = node.AsGate()
		}
		s.tasks[i] = newTask(node, target.Input, at)
		s.tasks[i].called.by = target.Call
	}
	return s, nil
}

func newTask(node *graph.Node, input events.Optional, at events.Time) task {
	return task{node: node, input: input, dispatch: 1, since: at, queued: isQueue(node)}
}

func (s *superstep) clone() *superstep {
	copied := *s
	copied.tasks, copied.agenda, copied.forecast = slices.Clone(s.tasks), nil, nil
	return &copied
}

func isQueue(node *graph.Node) bool { return node.Wait.Remote && node.Subgraph == nil }

// openedBy names the superstep after its barrier or fork record.
func (s *superstep) openedBy(r *events.Record, digest events.Digest) {
	s.epoch, s.secret = strings.Clone(string(digest[:epochDigits])), ""
	if r.Format > 1 {
		s.secret = r.ID + string(digest[epochDigits:]) // a task shows neither
	}
}

func (s *superstep) taskID(at int) string { return s.epoch + "-" + strconv.Itoa(at) }

// ticket is the task's ID, its dispatch number, and a code that only a reader of the log can work out.
func (s *superstep) ticket(at int) string {
	return ticketOf(s.secret, s.taskID(at), s.tasks[at].dispatch)
}

func ticketOf(secret, task string, dispatch int) string {
	attempt := task + "." + strconv.Itoa(dispatch)
	if secret == "" {
		return attempt
	}
	return attempt + "." + shortHash(secret + attempt)[:ticketCodeDigits]
}

// Verdict says what became of an offered write.
type Verdict string

// The verdicts. All but the first mean that the write is ignored.
const (
	Accepted  Verdict = "accepted"
	Malformed Verdict = "malformed"
	Duplicate Verdict = "duplicate" // its task already has a result
	Late      Verdict = "late"      // its attempt is over
	Unknown   Verdict = "unknown"   // its ticket is not of the open superstep
)

// find returns the position of the task whose ticket is open.
func (s *superstep) find(ticket string) (int, Verdict) {
	rest, ours := strings.CutPrefix(ticket, s.epoch)
	position, number, _ := strings.Cut(strings.TrimPrefix(rest, "-"), ".")
	at, err := strconv.Atoi(position)
	if !ours || err != nil || at < 0 || at >= len(s.tasks) {
		return 0, Unknown
	}
	number, _, _ = strings.Cut(number, ".")
	dispatch, err := strconv.Atoi(number)
	switch t := &s.tasks[at]; {
	case err != nil || dispatch < 1 || dispatch > t.dispatch:
		return 0, Unknown
	case dispatch < t.dispatch:
		return 0, Late
	case t.phase != open || ticket != s.ticket(at): // a resume that is not read yet may have issued it
		return 0, Unknown
	}
	return at, Accepted
}

// Offer gives the thread a write event. The first valid write for an open
// ticket counts. The error says why a malformed one is.
func (t *Thread) Offer(event events.Event) (Verdict, error) {
	write, err := events.ParseWrite(event.Data)
	if err != nil {
		return Malformed, err
	}
	verdict := t.OfferParsed(write, events.DigestOf(event.Data), event.Time)
	if verdict == Malformed {
		at, _ := t.superstep.find(write.Ticket)
		err = t.superstep.checkWrite(at, write)
	}
	return verdict, err
}

// OfferParsed is [Thread.Offer] for a caller that has the write decoded.
func (t *Thread) OfferParsed(write *events.Write, digest events.Digest, at events.Time) Verdict {
	s := t.superstep
	position, verdict := s.find(write.Ticket)
	if verdict == Unknown && strings.HasPrefix(write.Ticket, s.epoch+"-") {
		if s.early == nil {
			s.early = map[events.Digest]*result{}
		}
		s.early[digest] = &result{digest: digest, write: write, time: at}
	}
	if verdict != Accepted {
		return verdict
	}
	task := &s.tasks[position]
	if s.checkWrite(position, write) != nil {
		return Malformed
	}
	if task.resultNamed(digest) != nil {
		return Duplicate
	}
	// A later one is kept too, since another runner may have seen it first.
	task.results = append(slices.Clip(task.results), &result{digest: digest, write: write, time: at})
	if len(task.results) > 1 {
		return Duplicate
	}
	s.held += write.Size().Memory
	if s.agenda != nil {
		s.agenda.unchecked = append(s.agenda.unchecked, position)
	}
	if s.forecast != nil && task.finished() {
		s.forecast.finish(position)
	}
	return Accepted
}

// checkWrite says why a write cannot be for the task at a position, though it has its ticket.
func (s *superstep) checkWrite(at int, write *events.Write) error {
	task := &s.tasks[at]
	if err := CheckWrite(task.node, write); err != nil {
		return err
	}
	if write.Result.Present && write.Update == nil && !task.isCalled() {
		return fmt.Errorf(`no model has called this task of %q, so it has no "result"; write "update"`, task.node.Name)
	}
	if s.secret != "" && !task.queued && write.Node == "" { // a runner names the node in each write of its own
		return fmt.Errorf("the task of %q was not sent to a worker", task.node.Name)
	}
	return nil
}

// Awaits reports whether the ticket is open and has no result.
func (t *Thread) Awaits(ticket string) bool {
	at, verdict := t.superstep.find(ticket)
	if verdict != Accepted {
		return false
	}
	task := &t.superstep.tasks[at]
	return task.awaits() && (!t.Halted() || task.node.AwaitedByUndo() && !task.call.ended)
}

func (t *task) awaits() bool { return t.phase == open && len(t.results) == 0 }

// over reports whether the task has ended without a result, and holds up no barrier.
func (t *task) over() bool { return t.phase == handled || t.leftOut() }

// leftOut reports whether the task gives nothing to its barrier.
func (t *task) leftOut() bool { return t.phase == tolerated || t.phase == abandoned }

func (t *task) finished() bool {
	if t.phase != open || len(t.results) == 0 {
		return false
	}
	r := t.results[0]
	return r.failure == nil && r.write.Error == nil && !r.write.Pauses()
}

func (t *task) resultNamed(digest events.Digest) *result {
	for _, r := range t.results {
		if r.digest == digest {
			return r
		}
	}
	return nil
}

// named returns the write for a task's open ticket that a record names, or nil.
func (s *superstep) named(at int, digest events.Digest) *result {
	if found := s.tasks[at].resultNamed(digest); found != nil {
		return found
	}
	if r := s.early[digest]; r != nil && r.write.Ticket == s.ticket(at) {
		return r
	}
	return nil
}

// voidTicket ends the attempt, so that its writes are late from here on.
func (t *task) voidTicket() {
	t.dispatch++
	t.results, t.retryAt = nil, 0
	t.begun, t.call = false, call{}
	t.outdated, t.held, t.restarted = false, false, false
}

func (t *task) reopen(r *events.Record) {
	t.phase, t.failure, t.since, t.reopened = open, nil, r.Time, r.Index
}

func (s *superstep) interrupts() (asks []events.Interrupt) {
	if s.haltedAt != 0 {
		return nil
	}
	for i := range s.tasks {
		asks = append(asks, s.tasks[i].asks...)
	}
	return asks
}
