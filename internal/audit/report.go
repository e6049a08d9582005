package audit

import (
	"errors"
	"fmt"
	"io"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/views"
)

// Report is the outcome of [Verify].
type Report struct {
	OK bool `json:"ok"`
	Totals
	// Faults has the first fault of each thread that has one.
	Faults []Finding `json:"faults"`
	// Notes are what an auditor should know, and is no fault of the log.
	Notes []Finding `json:"notes,omitempty"`
	// Ledger is set if a seal key was given.
	Ledger *LedgerReport `json:"ledger,omitzero"`
}

// ReportOf is the report on a store whose damage is not one thread's.
func ReportOf(damage error) *Report {
	return &Report{Faults: []Finding{{Step: -1, Cause: damage.Error()}}}
}

// Totals count what was checked.
type Totals struct {
	Threads int `json:"threads"`
	Deleted int `json:"deleted"` // threads of which only a tombstone is left
	Steps   int `json:"steps"`
	Events  int `json:"events"`
	// Trusted steps have the outcome of a Go reducer or router, and Migrations
	// that of a migration. Both are taken as recorded, and not recomputed.
	Trusted    int `json:"trusted"`
	Migrations int `json:"migrations"`
	// Anchored is how many of the earlier heads were found in their chains.
	Anchored int `json:"anchored"`
	// Sealed is how many threads have a signed head in their chains.
	Sealed int `json:"sealed,omitzero"`
	// Signed counts the signed answers, and Overrides the decisions that could pass an approval by.
	Signed    int `json:"signed"`
	Overrides int `json:"overrides"`
}

func (t *Totals) add(more Totals) {
	t.Threads += more.Threads
	t.Deleted += more.Deleted
	t.Steps += more.Steps
	t.Events += more.Events
	t.Trusted += more.Trusted
	t.Migrations += more.Migrations
	t.Anchored += more.Anchored
	t.Sealed += more.Sealed
	t.Signed += more.Signed
	t.Overrides += more.Overrides
}

// Finding is a fault, or a note, with its place.
type Finding struct {
	Thread string     `json:"thread,omitzero"` // empty if nothing says whose the key is
	Key    events.Key `json:"key"`
	Step   int        `json:"step"`          // -1 if it is of no step
	Seq    uint64     `json:"seq,omitzero"`  // where it shows in a store
	Line   uint64     `json:"line,omitzero"` // or in a file
	Cause  string     `json:"cause"`
}

func (f Finding) String() string {
	if f.Thread == "" && f.Key == "" && f.Line == 0 {
		return f.Cause
	}
	place := fmt.Sprintf("thread %q", f.Thread)
	if f.Thread == "" {
		place = "the thread with the key " + string(f.Key)
	}
	if f.Step >= 0 {
		place += fmt.Sprintf(", step %d", f.Step)
	}
	if f.Line != 0 {
		place += fmt.Sprintf(", line %d", f.Line)
	} else if f.Seq != 0 {
		place += fmt.Sprintf(", sequence %d", f.Seq)
	}
	return place + ": " + f.Cause
}

// ReadHeads reads an earlier listing of threads, as JSON, for [VerifyRequest.Against].
func ReadHeads(name string, in io.Reader) ([]views.Summary, error) {
	data, err := io.ReadAll(charset.NewReader(in))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if _, err := ledger.ParseCheckpoint(ledger.Text(string(data))); err == nil {
		return nil, refusal.WithFix(refusal.GiveSealKey, refusal.WrongCall("%s is a checkpoint", name))
	}
	var heads []views.Summary
	wrongFile := func(why error) error {
		wrong := refusal.WrongCall("%s is not a listing of threads: %w", name, why)
		return refusal.WithFix(refusal.ListThreads, wrong)
	}
	if err := events.Unmarshal(data, &heads); err != nil {
		return nil, wrongFile(err)
	}
	if heads == nil {
		return nil, wrongFile(errors.New("it holds no array"))
	}
	for i, head := range heads {
		if head.Thread == "" || head.Head == "" {
			return nil, wrongFile(fmt.Errorf(`item %d lacks "thread" or "head"`, i+1))
		}
	}
	return heads, nil
}
