// Command go-report researches each of its arguments in parallel, and sums up.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/foldgraph/foldgraph"
)

type report struct {
	Topics  []string
	Results []string `fold:"append"`
	Summary string
}
type found struct{ Results []string }
type summary struct{ Summary string }

func search(_ context.Context, _ *foldgraph.Task, topic string) (found, error) {
	return found{[]string{"ok:" + topic}}, nil
}

func aggregate(_ context.Context, _ *foldgraph.Task, all found) (summary, error) {
	return summary{strings.Join(all.Results, ",")}, nil
}

func main() {
	b := foldgraph.New[report]("report", foldgraph.CodeVersion("1"))
	worker := foldgraph.Node(b, "worker", search)
	foldgraph.Route(b, foldgraph.Start, func(r report) foldgraph.Next { return worker.SendEach(r.Topics) }, worker)
	b.Edge(worker, foldgraph.Node(b, "aggregate", aggregate))
	g := must(b.Build())

	ctx := context.Background()
	engine := must(foldgraph.Open(ctx, foldgraph.Data(".foldgraph")))
	defer engine.Close()
	fmt.Println(must(g.Run(ctx, engine, "", report{Topics: os.Args[1:]})).State.Summary)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
