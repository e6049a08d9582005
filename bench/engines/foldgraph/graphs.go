package main

import (
	"context"
	"embed"

	fg "github.com/foldgraph/foldgraph"
	w "github.com/foldgraph/foldgraph/bench/workload"
)

const maxSteps = 1_000_000

type state struct {
	Size    int      `json:"size"`
	N       int      `json:"n" fold:"sum"`
	Items   []string `json:"items" fold:"append"`
	Ballast string   `json:"ballast"` // no node reads or writes it
}

type progress struct {
	Size int `json:"size"`
	N    int `json:"n"`
}

type counted struct {
	N int `json:"n"`
}

type listed struct {
	Items []string `json:"items"`
}

type said struct {
	N     int      `json:"n"`
	Items []string `json:"items"`
}

type graphs struct{ chain, fanOut, chat *fg.Graph[state] }

func goGraphs() graphs {
	return graphs{
		chain:  loop("chain", "add", func() counted { return counted{1} }),
		fanOut: fanOut("fan-out", false),
		chat:   loop("chat", "say", func() said { return said{1, []string{w.Message()}} }),
	}
}

//go:embed graphs
var files embed.FS

func source(name string) []byte { return w.Must(files.ReadFile("graphs/" + name + ".yaml")) }

func scriptGraphs() graphs {
	parse := func(name string) *fg.Graph[state] { return w.Must(fg.Parse[state](name+".yaml", source(name))) }
	return graphs{parse("chain"), parse("fan-out"), parse("chat")}
}

func loop[Out any](name, node string, write func() Out) *fg.Graph[state] {
	b := fg.New[state](name, fg.CodeVersion("1"), fg.MaxSteps(maxSteps))
	step := fg.Node(b, node, func(context.Context, *fg.Task, struct{}) (Out, error) { return write(), nil })
	b.Edge(fg.Start, step)
	fg.Route(b, step, func(p progress) fg.Next {
		if p.N < p.Size {
			return fg.Next{step}
		}
		return fg.Next{fg.End}
	}, step, fg.End)
	return w.Must(b.Build())
}

// fanOut may have a router after each task, which reads the field that the task writes.
func fanOut(name string, routed bool) *fg.Graph[state] {
	b := fg.New[state](name, fg.CodeVersion("1"))
	item := fg.Node(b, "item", func(_ context.Context, _ *fg.Task, i int) (listed, error) { return listed{[]string{w.Item(i)}}, nil })
	count := fg.Node(b, "count", func(_ context.Context, _ *fg.Task, all listed) (counted, error) { return counted{len(all.Items)}, nil })
	fg.Route(b, fg.Start, func(p progress) fg.Next {
		next := make(fg.Next, p.Size)
		for i := range next {
			next[i] = item.Send(i)
		}
		return next
	}, item)
	if routed {
		fg.Route(b, item, func(own listed) fg.Next { return fg.Next{count}[:len(own.Items)] }, count)
	} else {
		b.Edge(item, count)
	}
	return w.Must(b.Build())
}
