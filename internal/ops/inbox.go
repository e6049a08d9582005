package ops

import (
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/views"
)

const rememberedOffers = 10_000

// Inbox lists what people are to answer. It remembers what it has shown to whom, so that one
// who comes too late can be told who decided, though they do not see the thread.
type Inbox struct {
	engine  *Engine
	threads *lru.Cache[offer, string]
}

type offer struct{ actor, interrupt string }

// NewInbox returns an inbox that has shown nothing.
func NewInbox(e *Engine) *Inbox {
	threads, _ := lru.New[offer, string](rememberedOffers) // only a size below 1 fails
	return &Inbox{e, threads}
}

// List returns every question that the caller may answer. Approvals come first, since an operator may
// answer the plain questions of all users, and those would bury them. Within each kind the oldest is first.
func (in *Inbox) List(ctx context.Context, by Caller) ([]Question, error) {
	list, err := in.engine.answerable(ctx, by, func(events.Interrupt) bool { return true })
	slices.SortStableFunc(list, func(a, b Question) int { return min(b.Need, 1) - min(a.Need, 1) })
	for _, open := range list {
		in.threads.Add(offer{by.Actor, open.ID}, open.thread)
	}
	return list, err
}

// Answer is [Engine.Resume] for a question that was shown a while ago. It does not undo a cancel that has come since.
func (in *Inbox) Answer(ctx context.Context, by Caller, thread string, answer events.Answer) (*Outcome, error) {
	request := ResumeRequest{Caller: by, Thread: thread, Answers: []events.Answer{answer}, only: unlessCancelled}
	return in.engine.Resume(ctx, request)
}

func unlessCancelled(t *service.Turn) error {
	if t.Header().Status == events.Cancelled {
		return refusal.Refused("its run has been cancelled, so this answer was not recorded; a resume asks again")
	}
	return nil
}

// Winner returns who gave the last answer to a closed question, and whether that was a yes. The caller must see the
// thread that they name, or have had the question in their inbox. Otherwise the name is empty.
func (in *Inbox) Winner(ctx context.Context, request ThreadRequest, interrupt string) (name string, approved *bool) {
	if thread, wasShown := in.threads.Get(offer{request.Actor, interrupt}); wasShown {
		request = ThreadRequest{Thread: thread}
	}
	_ = in.engine.Timeline(ctx, request, func(t *views.Timeline) error { // after a failure nobody is named
		if answer := t.ClosingAnswer(interrupt); answer != nil {
			name, approved = answer.Actor, answer.Approved
		}
		return nil
	})
	return name, approved
}
