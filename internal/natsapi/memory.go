package natsapi

import (
	"context"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
)

var memoryEndpoints = []endpoint{
	newEndpoint("memory.put", (*request).putItem),
	newEndpoint("memory.get", (*request).getItem),
	newEndpoint("memory.search", (*request).searchItems),
	newEndpoint("memory.delete", (*request).deleteItem),
}

// memoryCaller may be a worker's task, which then has the reach and the signature of any other node.
type memoryCaller struct {
	who
	Thread string `key:"thread"`
	Task   string `key:"task"`
	User   string `key:"user"`
}

func (c memoryCaller) caller() ops.Caller {
	caller := c.who.caller()
	caller.NodeOf = c.User
	return caller
}

func (c memoryCaller) writer() memory.Writer { return memory.Writer{Thread: c.Thread, Task: c.Task} }

type itemBody struct {
	Namespace memory.Namespace `key:"namespace,needed"`
	Key       string           `key:"key,needed"`
	memoryCaller
}

func (r *request) getItem(ctx context.Context, body itemBody) (any, error) {
	return r.engine.Item(ctx, ops.ItemRequest{Caller: body.caller(), Namespace: body.Namespace, Key: body.Key})
}

// changeBody names an item, and the revision that it must have.
type changeBody struct {
	itemBody
	IfRevision *int `key:"if_revision"`
}

func (b changeBody) revision() *int64 {
	if b.IfRevision == nil {
		return nil
	}
	return new(int64(*b.IfRevision))
}

type putBody struct {
	changeBody
	Value  events.Optional `key:"value,needed"`
	Text   string          `key:"text"`
	Vector []float32       `key:"vector"`
	Model  string          `key:"model"`
	TTL    time.Duration   `key:"ttl"`
}

func (r *request) putItem(ctx context.Context, body putBody) (any, error) {
	return r.engine.PutItem(ctx, ops.PutItemRequest{
		Caller: body.caller(), Namespace: body.Namespace, Key: body.Key, Value: body.Value.Value,
		Options: memory.PutOptions{
			Text: body.Text, Vector: body.Vector, Model: body.Model, TTL: body.TTL, IfRevision: body.revision(),
			Writer: body.writer(),
		},
	})
}

func (r *request) deleteItem(ctx context.Context, body changeBody) (any, error) {
	existed, err := r.engine.DeleteItem(ctx, ops.DeleteItemRequest{
		Caller: body.caller(), Namespace: body.Namespace, Key: body.Key,
		Options: memory.DeleteOptions{IfRevision: body.revision(), Writer: body.writer()},
	})
	return map[string]bool{"deleted": existed}, err
}

type searchBody struct {
	Prefix memory.Namespace `key:"namespace"`
	Query  string           `key:"query"`
	Vector []float32        `key:"vector"`
	Model  string           `key:"model"`
	Filter map[string]any   `key:"filter"`
	Limit  int              `key:"limit"`
	Offset int              `key:"offset"`
	memoryCaller
}

func (r *request) searchItems(ctx context.Context, body searchBody) (any, error) {
	query := memory.Query{
		Text: body.Query, Vector: body.Vector, Model: body.Model, Filter: body.Filter,
		Limit: body.Limit, Offset: body.Offset,
	}
	results, err := r.engine.SearchItems(ctx, ops.SearchRequest{
		Caller: body.caller(), Prefix: body.Prefix, Query: query,
	})
	return append([]memory.Item{}, results.Items...), err
}
