package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/examples/loan/vendors"
)

// An application is the message on loans.applied, and how the people of the credit group will answer it.
type application struct {
	ID        string `json:"id"`
	Amount    int    `json:"amount"`
	Submitter string `json:"submitter"`
	answers   []answer
}

type answer struct {
	actor    string
	approved bool
}

var applications = []application{
	{"1", 120_000, "ann", []answer{{"ann", true}, {"bob", true}, {"cat", true}}},
	{"2", 90_000, "ann", []answer{{"bob", true}, {"cat", false}}},
	{"3", 300_000, "bob", []answer{{"ann", true}, {"cat", true}}},
	{"4", 50_000, "cat", []answer{{"ann", true}, {"bob", true}}},
}

// result is the part of a run notice, or of a reply of the API, that we read.
type result struct {
	Thread     string
	Status     string
	Interrupts []struct{ ID string }
	Error      *struct{ Message string }
	Values     struct {
		Scores  []int
		Outcome string
	}
}

// branch is the lender's office. It needs only a NATS client: it publishes, reads notices, and calls the API.
type branch struct {
	out     io.Writer
	js      jetstream.JetStream
	vendors *vendors.Vendors
}

// trouble is what goes wrong outside.
func (b *branch) trouble(ctx context.Context, call vendors.Call) (status int) {
	switch {
	case call.Path == "/bureaus/c" && call.Loan != "2": // it never answers
		<-ctx.Done()
		return http.StatusGatewayTimeout
	case call.Path == "/bureaus/a" && call.Loan == "2":
		return http.StatusInternalServerError
	case call.Path == "/bookings" && call.Loan == "4": // the register is down, and the customer withdraws
		_ = b.publish(ctx, "loans.withdrawn", application{ID: call.Loan}) // the next attempt publishes it again
		return http.StatusServiceUnavailable
	}
	return 0
}

func (b *branch) takeLoans(ctx context.Context) error {
	notices, err := b.js.Conn().SubscribeSync("fg.run.loan.*")
	if err != nil {
		return err
	}
	for _, loan := range applications {
		fmt.Fprintf(b.out, "loan-%s: %d, submitted by %s\n", loan.ID, loan.Amount, loan.Submitter)
		for _, subject := range []string{"loans.applied", "loans.documents"} {
			if err := b.publish(ctx, subject, loan); err != nil {
				return err
			}
		}
		if err := b.follow(ctx, notices, loan); err != nil {
			return err
		}
		fmt.Fprintln(b.out, "  the vendors' books:", b.vendors.Account(loan.ID).Entries)
	}
	return nil
}

func (b *branch) publish(ctx context.Context, subject string, loan application) error {
	data, err := json.Marshal(loan)
	if err == nil {
		_, err = b.js.Publish(ctx, subject, data)
	}
	return err
}

// follow reads notices until a loan's run has ended, and answers its approval.
func (b *branch) follow(ctx context.Context, notices *nats.Subscription, loan application) error {
	for answered := false; ; {
		var notice result
		msg, err := notices.NextMsgWithContext(ctx)
		if err == nil {
			err = json.Unmarshal(msg.Data, &notice)
		}
		switch {
		case err != nil:
			return err
		case notice.Thread != "loan-"+loan.ID || notice.Status == "interrupted" && answered: // a notice may come twice
		case notice.Status == "interrupted":
			answered = true
			fmt.Fprintln(b.out, "  two bureaus of three say", notice.Values.Scores)
			if err := b.answer(ctx, notice, loan.answers); err != nil {
				return err
			}
		default:
			fmt.Fprintf(b.out, "  %s, and the run is %s\n", notice.Values.Outcome, notice.Status)
			if notice.Error != nil {
				fmt.Fprintln(b.out, "  because", notice.Error.Message)
			}
			return nil
		}
	}
}

func (b *branch) answer(ctx context.Context, asked result, answers []answer) error {
	for _, given := range answers {
		request := fmt.Appendf(nil, `{"thread": %q, "interrupt": %q, "value": %t, "actor": %q}`,
			asked.Thread, asked.Interrupts[0].ID, given.approved, given.actor)
		reply, err := b.js.Conn().RequestWithContext(ctx, "fg.api.resume", request)
		if err != nil {
			return err
		}
		line := given.actor + " says no"
		if given.approved {
			line = given.actor + " says yes"
		}
		if refusal := reply.Header.Get("Nats-Service-Error"); refusal != "" {
			line += ", and is refused: " + strings.TrimSpace(refusal)
		}
		fmt.Fprintln(b.out, " ", line)
	}
	return nil
}
