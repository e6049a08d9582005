package httpapi

import (
	"cmp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func (a *API) listApprovals(x *exchange) error {
	page := x.in.page(mostResults)
	if err := x.in.done(); err != nil {
		return err
	}
	open, err := a.engine.Approvals(x.ctx, x.caller())
	if err != nil {
		return err
	}
	return x.reply(cut(page, open))
}

func (a *API) answerApproval(x *exchange) error {
	answer := events.Answer{Interrupt: x.r.PathValue("approval_id"), Value: x.in.ballot()}
	if signature := x.in.text("signature"); signature != "" {
		answer.Signature = &events.Signature{SSH: signature}
	}
	reason := x.in.text("reason")
	if err := x.in.done(); err != nil {
		return err
	}
	by := x.writer()
	by.Reason = cmp.Or(reason, by.Reason)
	if err := a.engine.Approve(x.ctx, ops.ApproveRequest{Caller: by, Answer: answer}); err != nil {
		return err
	}
	return x.noContent()
}

// ballot takes an answer to an approval: "approved" with any "data", or either form of one in "value".
func (o *options) ballot() any {
	value, approved, data := o.value("value").Value, o.value("approved").Value, o.value("data").Value
	switch {
	case value != nil && approved == nil && data == nil:
		return value
	case value != nil || approved == nil:
		o.fail(wrongCall(`give "approved" as true or false, with any "data"; or else the whole answer as "value"`))
	case data != nil:
		return object{"approved": approved, "data": data}
	}
	return object{"approved": approved}
}
