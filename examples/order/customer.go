package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph/examples/order/shop"
)

var orders = []shop.Order{
	{ID: "1", SKU: "lamp", Cents: 2500},
	{ID: "2", SKU: "lamp", Cents: 2500 + shop.Declined},
	{ID: "3", SKU: "sofa", Cents: 90_000},
	{ID: "4", SKU: "lamp", Cents: 150_000},
}

// notice is the part of a run notice that we read.
type notice struct {
	Thread string `json:"thread"`
	Status string `json:"status"`
	Values struct {
		Tracking string `json:"tracking"`
	} `json:"values"`
	Undone bool `json:"undone"`
	Error  struct {
		Message string `json:"message"`
	} `json:"error"`
}

// placeOrders needs only a NATS client: it publishes orders, reads notices, and calls the API.
func placeOrders(ctx context.Context, out io.Writer, b *broker) error {
	notices, err := b.conn.SubscribeSync("fg.run.order.*")
	if err != nil {
		return err
	}
	for _, order := range orders {
		fmt.Fprintf(out, "order-%s: a %s for %d cents\n", order.ID, order.SKU, order.Cents)
		if err := shop.Place(ctx, b.js, order); err != nil {
			return err
		}
		if err := follow(ctx, out, b.conn, notices, "order-"+order.ID); err != nil {
			return err
		}
	}
	return nil
}

// follow reads notices until a thread is done or undone, and approves what it asks.
func follow(ctx context.Context, out io.Writer, conn *nats.Conn, notices *nats.Subscription, thread string) error {
	for approved := false; ; {
		var n notice
		msg, err := notices.NextMsgWithContext(ctx)
		if err == nil {
			err = json.Unmarshal(msg.Data, &n)
		}
		switch {
		case err != nil:
			return err
		case n.Thread != thread || n.Status == "interrupted" && approved: // a notice may come twice
		case n.Status == "interrupted":
			approved = true
			fmt.Fprintln(out, "  needs approval, and gets it")
			if _, err := conn.RequestWithContext(ctx, "fg.api.resume", fmt.Appendf(nil, `{"thread": %q, "value": true, "actor": "manager"}`, thread)); err != nil {
				return err
			}
		case n.Undone:
			fmt.Fprintln(out, "  undone:", n.Error.Message)
			return nil
		case n.Status != "done":
			return fmt.Errorf("%s is %s: %s", thread, n.Status, msg.Data)
		default:
			fmt.Fprintln(out, "  shipped as", n.Values.Tracking)
			return nil
		}
	}
}
