package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	fg "github.com/foldgraph/foldgraph"
	w "github.com/foldgraph/foldgraph/bench/workload"
)

// workerSlots is more than any workload has threads at a time.
const workerSlots = 128

// startStockWorker follows the documented protocol with the NATS client alone: one publish for each task.
func (m *mesh) startStockWorker() {
	work := func(msg jetstream.Msg) {
		var task struct {
			Ticket    string
			PublishTo string `json:"publish_to"`
		}
		w.Check(json.Unmarshal(msg.Data(), &task))
		w.Must(m.js.Publish(ctx, task.PublishTo, fmt.Appendf(nil, `{"ticket":%q,"update":{"n":1}}`, task.Ticket)))
		w.Check(msg.Ack())
	}
	consumer := w.Must(m.js.Consumer(ctx, m.stream("TASKS"), "work"))
	w.Must(consumer.Consume(func(msg jetstream.Msg) { go work(msg) }))
}

func (m *mesh) startGoWorker() {
	engine := w.Must(fg.Open(ctx, fg.URL(m.url, nats.Token(m.token)), fg.Namespace(m.namespace)))
	step := func(context.Context, *fg.Task, struct{}) (map[string]int, error) { return map[string]int{"n": 1}, nil }
	go func() { w.Check(fg.Work(ctx, engine, "work", workerSlots, step)) }()
}
