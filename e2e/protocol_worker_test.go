//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	ossignal "os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/traceparent"
)

// goWorkerVariable turns the test binary into the Go worker of a queue: "shipping" for the
// protocol tests, or any other, whose tasks it counts.
const goWorkerVariable = "E2E_GO_WORKER"

func init() {
	queue := os.Getenv(goWorkerVariable)
	if queue == "" {
		return
	}
	if err := workInGo(queue); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func workInGo(queue string) error {
	ctx, stop := ossignal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute) // it ends by itself if its test has died
	defer cancel()
	// The engine needs more than a worker's permissions.
	engine, err := foldgraph.Open(ctx, foldgraph.URL(os.Getenv("NATS_URL"), nats.UserInfo("service", "service")))
	if err != nil {
		return err
	}
	defer engine.Close()
	if queue != "shipping" {
		count := func(context.Context, *foldgraph.Task, struct{}) (map[string]int, error) {
			return map[string]int{"n": 1}, nil
		}
		return foldgraph.Work(ctx, engine, queue, 1, count)
	}
	return foldgraph.Work(ctx, engine, queue, workerConcurrency, act)
}

type workOrder struct {
	Do    string `json:"do"`
	Value any    `json:"value"`
}

type workOutput struct {
	Out  []any `json:"out"`
	Next foldgraph.Next
}

func outputOf(err error, values ...any) (workOutput, error) { return workOutput{Out: values}, err }

func act(ctx context.Context, t *foldgraph.Task, order workOrder) (workOutput, error) {
	fmt.Println("began")
	count, _ := strconv.Atoi(fmt.Sprint(order.Value)) // only some actions have one
	switch order.Do {
	case "block":
		for number := range count {
			t.Emit(number)
		}
		return outputOf(awaitGate(context.WithoutCancel(ctx)), t.Attempt)
	case "wait":
		return outputOf(awaitGate(ctx), t.Attempt)
	case "echo":
		return outputOf(nil, order.Value)
	case "ask":
		first, err := foldgraph.Interrupt[string](t, "first?")
		if err != nil {
			return outputOf(err)
		}
		second, err := foldgraph.InterruptFor(t, "second?", 100*time.Millisecond, "late")
		return outputOf(err, first, second)
	case "send":
		sends := make(foldgraph.Next, count)
		for i := range sends {
			sends[i] = foldgraph.Name("job").Send(workOrder{Do: "wait"})
		}
		return workOutput{Next: sends}, nil
	case "trace":
		return outputOf(nil, traceparent.From(ctx).Traceparent)
	case "remember":
		return rememberTea(ctx, t.Memory())
	case "raise":
		panic("out of stock")
	case "refuse":
		return outputOf(foldgraph.Permanent(errors.New("no such card")))
	case "huge":
		return outputOf(nil, strings.Repeat("x", 17<<20))
	}
	return outputOf(nil, math.NaN())
}

func awaitGate(ctx context.Context) error {
	for ctx.Err() == nil {
		if _, err := os.Stat("open"); err == nil {
			fmt.Println("ended")
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("cancelled")
	return ctx.Err()
}

func rememberTea(ctx context.Context, memory *foldgraph.Memory) (workOutput, error) {
	notes := []string{"notes"}
	putErr := memory.Put(ctx, notes, "k", "green tea", nil)
	item, getErr := memory.Get(ctx, notes, "k")
	found, searchErr := memory.Search(ctx, notes, foldgraph.Query{Text: "tea"})
	deleteErr := memory.Delete(ctx, notes, "k")
	_, gone := memory.Get(ctx, notes, "k")
	err := errors.Join(putErr, getErr, searchErr, deleteErr)
	return outputOf(err, item.Value, len(found), errors.Is(gone, foldgraph.ErrNoItem))
}
