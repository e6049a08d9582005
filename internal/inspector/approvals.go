package inspector

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

const (
	approvalsPage = 20
	// inboxBytes is how much an inbox shows of a plain question. Its thread has the rest.
	inboxBytes = 256 << 10
)

// question is an open interrupt, on a thread's page or in an inbox.
type question struct {
	ID      string      `json:"id"`
	Node    string      `json:"node"`
	Graph   string      `json:"graph,omitzero"`
	Thread  string      `json:"thread,omitzero"` // in an inbox, if the caller may know it
	Since   events.Time `json:"since,omitzero"`
	Expires events.Time `json:"expires,omitzero"`
	Default *plain      `json:"default,omitzero"`

	Value    *plain     `json:"value,omitzero"` // or else Calls
	Calls    []toolCall `json:"calls,omitempty"`
	Approval *approval  `json:"approval,omitzero"`
}

// approval is who may answer a question, and who has. An inbox has only their number.
type approval struct {
	Group  string   `json:"group,omitzero"`
	Not    []string `json:"not"`
	Need   int      `json:"need"`
	Given  int      `json:"given"`
	By     []string `json:"by"`
	Form   *input   `json:"form,omitzero"`
	Signed bool     `json:"signed"`
}

func questionOf(ask events.Interrupt, limit int) question {
	q := question{ID: ask.ID, Node: ask.Node, Expires: ask.Expires}
	for _, call := range views.CallsToConfirm(ask.Value) {
		q.Calls = append(q.Calls, toolCallOf(call, limit))
	}
	if q.Calls == nil {
		q.Value = plainOf(ask.Value, limit)
	}
	a := ask.Approval
	if a == nil {
		q.Default = plainOf(ask.Default, editBytes)
		return q
	}
	q.Approval = &approval{
		Group: a.Group, Not: a.Not, Need: a.Need, Given: len(a.Answers), Form: formOf(a.Form), Signed: a.Signed,
	}
	for _, answer := range a.Answers {
		q.Approval.By = append(q.Approval.By, answer.Actor)
	}
	return q
}

// inbox is a page of what is open to the caller, whose threads they may not see.
type inbox struct {
	paging
	Questions []question `json:"questions"`
}

func (in *inspector) approvals(r *http.Request) (*inbox, error) {
	all, err := in.inbox.List(r.Context(), in.caller(r))
	if err != nil {
		return nil, err
	}
	page, place, err := pageOf(r, all, approvalsPage)
	list := &inbox{paging: place}
	for _, open := range page {
		ask := events.Interrupt{
			ID: open.ID, Node: open.Node, Value: open.Value, Expires: open.Expires, Default: open.Default,
		}
		limit := inboxBytes
		if open.Need > 0 {
			ask.Approval = &events.Approval{Group: open.Group, Need: open.Need, Form: open.Form, Signed: open.Signed}
			limit = wholeBytes // an approver may not see its thread
		}
		q := questionOf(ask, limit)
		q.Graph, q.Thread, q.Since = open.Graph, open.Thread, open.Since
		if q.Approval != nil {
			q.Approval.Given = open.Given
		}
		list.Questions = append(list.Questions, q)
	}
	return list, err
}

func (in *inspector) approve(ctx context.Context, by ops.Caller, b actionBody) (*ops.Outcome, error) {
	value, err := b.value()
	if err != nil {
		return nil, err
	}
	answer := events.Answer{Interrupt: b.Interrupt, Value: value}
	return nil, in.nameWinner(ctx, by, b, in.Engine.Approve(ctx, ops.ApproveRequest{Caller: by, Answer: answer}))
}

// errDecided ends the sentence that names who was quicker.
var errDecided = errors.New("first")

// nameWinner replaces the refusal of an answer to a question that another answer has closed.
func (in *inspector) nameWinner(ctx context.Context, by ops.Caller, b actionBody, err error) error {
	code := ops.Code(err)
	if code != ops.WrongCall && code != ops.Refused && code != ops.Busy && code != ops.UnknownApproval {
		return err
	}
	name, approved := in.inbox.Winner(ctx, ops.ThreadRequest{Caller: by, Thread: b.Thread}, b.Interrupt)
	verb := "declined"
	switch {
	case name == "":
		return err
	case approved == nil:
		verb = "answered"
	case *approved:
		verb = "approved"
	}
	return fmt.Errorf("%s %s it %w", name, verb, errDecided)
}
