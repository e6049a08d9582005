//go:build unix

package e2e

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/events"
)

// goServiceVariable turns the test binary into a program that serves a Go graph. The
// node of one that is "stuck" never returns.
const goServiceVariable = "E2E_GO_SERVICE"

func init() {
	if name := os.Getenv(goServiceVariable); name != "" {
		log.Fatal(serveGoGraph(name))
	}
}

func serveGoGraph(name string) error {
	type state struct {
		Signed []string `json:"signed" fold:"func=prepend"`
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute) // it ends by itself if its test has died
	defer cancel()
	b := foldgraph.New[state]("signing", foldgraph.CodeVersion("1"))
	foldgraph.Reducer(b, "prepend", func(old, next []string) []string { return append(next, old...) })
	b.Edge(foldgraph.Start, foldgraph.Node(b, "sign", func(context.Context, *foldgraph.Task, struct{}) (state, error) {
		if fmt.Println("signing"); name == "stuck" {
			<-ctx.Done()
		}
		return state{[]string{name}}, nil
	}))
	g, err := b.Build()
	if err != nil {
		return err
	}
	engine, err := foldgraph.Open(ctx, foldgraph.URL(os.Getenv("NATS_URL")))
	if err != nil {
		return err
	}
	if err := engine.Serve(ctx, g); err != nil {
		return err
	}
	fmt.Println("ready")
	<-ctx.Done()
	return ctx.Err()
}

func (d *deployment) goService(name string) *process {
	self, err := os.Executable()
	d.check(err)
	p := d.withEnv(goServiceVariable + "=" + name).start(self)
	p.firstLine()
	return p
}

func TestAGoProcessTakesOverFromAKilledOneBesideAStockService(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, d *deployment) {
		const threads = 6
		d.serve()
		stuck := d.goService("stuck")
		for i := range threads {
			d.engine("run", "signing", "--thread", fmt.Sprint(i), "--input", `{"signed": ["caller"]}`, "--detach").ok()
		}
		eventually(t, "every task to start", func() bool { return strings.Count(stuck.stdout.String(), "signing") >= threads })
		d.goService("sound")
		stuck.kill()
		for i := range threads {
			wantJSON(t, d.awaitDone(fmt.Sprint(i)).Values, `{"signed": ["sound", "caller"]}`)
		}
		wantJSON(t, decode[[]events.Checkpoint](d.replay("history", "0", "--json").ok()), `[
			{"step": 0, "values": {"signed": ["caller"]}, "next": ["sign"]},
			{"step": 1, "values": {"signed": ["sound", "caller"]}, "next": []}]`)
		d.replay("verify").ok()
	})
}
