// Command loan runs the process in loan.yaml over small vendors, and takes four loans through it.
//
//	go run ./examples/loan
package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/signal"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/examples/loan/vendors"
)

//go:embed loan.yaml
var definition []byte

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "loan:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "loan-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// A NATS server in this process stands in for your cluster.
	broker, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dir, NoSigs: true})
	if err != nil {
		return err
	}
	broker.Start()
	defer broker.WaitForShutdown()
	defer broker.Shutdown()
	conn, err := nats.Connect("", nats.InProcessServer(broker))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}

	branch := &branch{out: out, js: js, vendors: vendors.New()}
	defer branch.vendors.Close()
	branch.vendors.Trouble = branch.trouble
	outside := httptest.NewServer(branch.vendors)
	defer outside.Close()
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "LOANS", Subjects: []string{"loans.>"}})
	if err := errors.Join(err, os.Setenv("VENDOR_URL", outside.URL)); err != nil {
		return err
	}

	api := httptest.NewUnstartedServer(nil) // the valuer calls back here
	defer api.Close()
	publicURL := "http://" + api.Listener.Addr().String()
	engine, err := foldgraph.Open(ctx, foldgraph.Conn(conn), foldgraph.Callbacks(publicURL, rand.Text()))
	if err != nil {
		return err
	}
	defer engine.Close()
	if err := serve(ctx, engine, api); err != nil {
		return err
	}
	return branch.takeLoans(ctx)
}

// serve does what `engine user add` and `engine serve loan.yaml --http` do.
func serve(ctx context.Context, engine *foldgraph.Engine, api *httptest.Server) error {
	for _, name := range []string{"ann", "bob", "cat"} {
		if _, err := engine.AddUser(ctx, foldgraph.User{Name: name, Groups: []string{"credit"}}); err != nil {
			return err
		}
	}
	loan, err := foldgraph.Parse[map[string]any]("loan.yaml", definition)
	if err != nil {
		return err
	}
	if err := engine.Serve(ctx, loan); err != nil {
		return err
	}
	api.Config.Handler, err = engine.Handler(ctx, foldgraph.HTTPConfig{Token: rand.Text()})
	if err != nil {
		return err
	}
	api.Start()
	return nil
}
