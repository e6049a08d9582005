package inspector

import (
	"context"
	"net/http"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const approvalsPage = 20

// inbox is a page of the approvals that are open to the caller, whose threads they may not see.
type inbox struct {
	paging
	Approvals []inboxItem `json:"approvals"`
}

type inboxItem struct {
	ID      string      `json:"id"`
	Graph   string      `json:"graph"`
	Node    string      `json:"node"`
	Value   *text       `json:"value"` // not a preview, since its thread cannot be asked for the rest
	Expires events.Time `json:"expires,omitzero"`
	Form    *text       `json:"form,omitzero"`
	Signed  bool        `json:"signed"`
}

func (in *inspector) approvals(r *http.Request) (*inbox, error) {
	all, err := in.Engine.Approvals(r.Context(), in.caller(r))
	if err != nil {
		return nil, err
	}
	page, place, err := pageOf(r, all, approvalsPage)
	list := &inbox{paging: place}
	for _, open := range page {
		item := inboxItem{
			ID: open.ID, Graph: open.Graph, Node: open.Node, Value: render(open.Value, wholeBytes),
			Expires: open.Expires, Signed: open.Signed,
		}
		if open.Form != nil {
			item.Form = preview(open.Form)
		}
		list.Approvals = append(list.Approvals, item)
	}
	return list, err
}

func (in *inspector) approve(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	value, err := b.value()
	if err != nil {
		return nil, err
	}
	answer := events.Answer{Interrupt: b.Interrupt, Value: value}
	return nil, in.Engine.Approve(ctx, ops.ApproveRequest{Caller: by, Answer: answer})
}
