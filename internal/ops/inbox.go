package ops

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/views"
)

const rememberedOffers = 10_000

// Inbox lists what people are to approve. It remembers what it has shown to whom, so that one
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

// List is [Engine.Approvals], with the tools' calls that the caller is to confirm. Those have no Need, and are
// of a user's own threads, or for anybody else of the threads that nobody owns.
func (in *Inbox) List(ctx context.Context, by Caller) ([]Approval, error) {
	list, err := in.engine.answerable(ctx, by, func(ask events.Interrupt) bool {
		return isApproval(ask) || views.CallsToConfirm(ask.Value) != nil
	})
	for _, open := range list {
		in.threads.Add(offer{by.Actor, open.ID}, open.thread)
	}
	return list, err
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
