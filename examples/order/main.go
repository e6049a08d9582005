// Command order runs the saga in order.yaml over a small shop, and places four orders.
//
//	go run ./examples/order
//
// To ship with the JavaScript worker, run npm ci in this directory, and add -js examples/order/shipping.js.
package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/examples/order/shop"
)

//go:embed order.yaml
var definition []byte

func main() {
	script := flag.String("js", "",
		"ship with this Node.js `FILE`, such as examples/order/shipping.js, in place of the Go worker")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *script)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "order:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, script string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "order-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b, err := startBroker(dir)
	if err != nil {
		return err
	}
	defer b.stop()

	// The shop's own services, which know nothing of the saga.
	token := rand.Text()
	provider := httptest.NewServer(shop.NewPayments(b.js, token))
	defer provider.Close()
	_, err = shop.ServeInventory(b.conn, map[string]int{"lamp": 10})
	err = errors.Join(err, shop.CreateStreams(ctx, b.js, 1),
		os.Setenv("PAY_URL", provider.URL), os.Setenv("PAY_TOKEN", token))
	if err != nil {
		return err
	}

	engine, err := foldgraph.Open(ctx, foldgraph.Conn(b.conn))
	if err != nil {
		return err
	}
	defer engine.Close()
	if err := serve(ctx, engine); err != nil {
		return err
	}
	return whileShipping(ctx, b, script, func(ctx context.Context) error { return placeOrders(ctx, out, b) })
}

// serve does what `engine serve order.yaml` does.
func serve(ctx context.Context, engine *foldgraph.Engine) error {
	saga, err := foldgraph.Parse[map[string]any]("order.yaml", definition)
	if err != nil {
		return err
	}
	return engine.Serve(ctx, saga)
}

// whileShipping runs the shipping worker for as long as do takes.
func whileShipping(ctx context.Context, b *broker, script string, do func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		stop(errors.Join(errors.New("the shipping worker has stopped"), ship(ctx, b, script)))
	}()
	err := do(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop(nil)
	<-stopped
	return err
}

func ship(ctx context.Context, b *broker, script string) error {
	if script == "" {
		return shop.Ship(ctx, b.js)
	}
	node := exec.CommandContext(ctx, "node", script)
	node.Env, node.Stderr = append(os.Environ(), "NATS_URL="+b.server.ClientURL(), "NATS_TOKEN="+b.token), os.Stderr
	return node.Run()
}
