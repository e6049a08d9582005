package shop

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

type task struct {
	Ticket    string `json:"ticket"`
	PublishTo string `json:"publish_to"`
	State     struct {
		Order Order `json:"order"`
	} `json:"state"`
}

type write struct {
	Ticket string            `json:"ticket"`
	Update map[string]string `json:"update"`
}

// Ship does the tasks of the queue "shipping" until ctx ends. It is shipping.js in Go.
func Ship(ctx context.Context, js jetstream.JetStream) error {
	queue, err := js.Consumer(ctx, "FG_TASKS", "shipping")
	if err != nil {
		return err
	}
	consuming, err := queue.Consume(func(msg jetstream.Msg) {
		// If either answer is lost, the task is delivered again.
		if err := ship(ctx, js, msg.Data()); err != nil {
			_ = msg.NakWithDelay(time.Second)
		} else {
			_ = msg.Ack()
		}
	}, jetstream.PullMaxMessages(1))
	if err != nil {
		return err
	}
	<-ctx.Done()
	consuming.Stop()
	return nil
}

func ship(ctx context.Context, js jetstream.JetStream, message []byte) error {
	var t task
	if err := json.Unmarshal(message, &t); err != nil {
		return err
	}
	return publish(ctx, js, t.PublishTo, write{Ticket: t.Ticket, Update: map[string]string{"tracking": "GO-" + t.State.Order.ID}})
}
