package main

import (
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

// payload is about as large as a task, a write or a barrier.
var payload = make([]byte, 300)

// startBare sends only the messages of a step, on the same servers: a task through a work queue, the
// worker's write through a durable consumer, and a barrier by compare-and-set. It returns a chain of those.
func (m *mesh) startBare() func(thread string, steps int) int {
	replicas := 1
	if m.URL != "" {
		replicas = 3
	}
	log := w.Must(m.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "BARE_LOG", Subjects: []string{"bare.write.*", "bare.barrier.*"}, Replicas: replicas,
	}))
	w.Must(m.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "BARE_TASKS", Subjects: []string{"bare.task.*"}, Replicas: replicas, Retention: jetstream.WorkQueuePolicy,
	}))
	m.startBareWorker()

	var written sync.Map // a channel for each thread
	writes := w.Must(log.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "fold", FilterSubject: "bare.write.*"}))
	w.Must(writes.Consume(func(msg jetstream.Msg) {
		waiter, _ := written.Load(strings.TrimPrefix(msg.Subject(), "bare.write."))
		waiter.(chan jetstream.Msg) <- msg
	}))
	return func(thread string, steps int) (done int) {
		arrivals := make(chan jetstream.Msg, 1)
		written.Store(thread, arrivals)
		for head := uint64(0); done < steps; done++ {
			w.Must(m.js.Publish(ctx, "bare.task."+thread, payload, jetstream.WithMsgID(fmt.Sprint(thread, "/", done))))
			write := <-arrivals
			fence := jetstream.WithExpectLastSequencePerSubject(head)
			head = w.Must(m.js.Publish(ctx, "bare.barrier."+thread, payload, fence)).Sequence
			w.Check(write.Ack())
		}
		return done
	}
}

func (m *mesh) startBareWorker() {
	js := w.Must(jetstream.New(w.Must(nats.Connect(m.url, nats.Token(m.token)))))
	work := func(msg jetstream.Msg) {
		w.Must(js.Publish(ctx, "bare.write."+strings.TrimPrefix(msg.Subject(), "bare.task."), payload))
		w.Check(msg.Ack())
	}
	tasks := w.Must(js.CreateConsumer(ctx, "BARE_TASKS", jetstream.ConsumerConfig{Durable: "workers"}))
	w.Must(tasks.Consume(func(msg jetstream.Msg) { go work(msg) }))
}
