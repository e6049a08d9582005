// Package shop is the services around the order saga: an inventory on NATS, a
// payment provider on HTTP, and a shipping worker. None of them imports foldgraph.
package shop

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Order is the message on orders.created.*.
type Order struct {
	ID    string `json:"order_id"`
	SKU   string `json:"sku"`
	Cents int    `json:"cents"`
}

// CreateStreams makes the shop's own streams, which the saga's triggers read.
func CreateStreams(ctx context.Context, js jetstream.JetStream, replicas int) error {
	_, orders := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}, Replicas: replicas})
	_, payments := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: "PAYMENTS", Subjects: []string{"payments.>"}, Replicas: replicas})
	return errors.Join(orders, payments)
}

// Place announces an order.
func Place(ctx context.Context, js jetstream.JetStream, order Order) error {
	return publish(ctx, js, "orders.created."+order.ID, order)
}

func publish[T any](ctx context.Context, js jetstream.JetStream, subject string, message T, options ...jetstream.PublishOpt) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = js.Publish(ctx, subject, data, options...)
	}
	return err
}
