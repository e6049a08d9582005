package foldgraph

import (
	"context"
	"io"
	"time"

	"github.com/foldgraph/foldgraph/internal/govalue"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// The errors of [Memory], for [errors.Is].
var (
	// ErrNoItem matches an item that was never put, was deleted or has expired.
	ErrNoItem = memory.ErrNotFound
	// ErrRevision matches a put that expected another revision.
	ErrRevision = memory.ErrConflict
)

// Memory is what all threads share: values under a namespace, such as
// {"users", "alice"}, and a key. A put takes effect at once, and time travel does
// not undo it. Get one from [Task.Memory] or [Engine.Memory].
type Memory struct {
	ops    *ops.Engine
	by     ops.Caller
	writer memory.Writer // the task, if one writes
}

// Memory returns what threads share.
func (e *Engine) Memory() *Memory { return &Memory{ops: e.ops, by: processUser()} }

// Item is one value in [Memory].
type Item struct {
	Namespace []string
	Key       string
	Value     any     // as JSON values; see [Item.Decode]
	Revision  int64   // from 1
	Score     float64 // in a search by text or vector; higher is better
	Updated   time.Time
	Expires   time.Time // zero if it never does
}

// Decode reads the item's value into a pointer.
func (i Item) Decode(into any) error { return govalue.DecodeInto(i.Value, into) }

func itemOf(stored memory.Item) Item {
	item := Item{
		Namespace: append([]string{}, stored.Namespace...), Key: stored.Key, Value: govalue.Clone(stored.Value),
		Revision: stored.Revision, Updated: timeOf(stored.UpdatedAt), Expires: timeOf(stored.ExpiresAt),
	}
	if stored.Score != nil {
		item.Score = *stored.Score
	}
	return item
}

// PutOptions are the optional parts of a put.
type PutOptions struct {
	Text       string        // what searches match; by default the value's strings
	Vector     []float32     // in place of the embedder's
	Model      string        // that made Vector; by default the embedder's
	TTL        time.Duration // how long the item lives; by default for ever
	IfRevision *int64        // that the item must have; 0 if there must be none
}

// Put stores a value as an item's next revision. The options may be nil.
func (m *Memory) Put(ctx context.Context, namespace []string, key string, value any, options *PutOptions) error {
	value, err := argument("the item's value", value)
	if err != nil {
		return err
	}
	put := memory.PutOptions{Writer: m.writer}
	if o := options; o != nil {
		put.Text, put.Vector, put.Model, put.TTL, put.IfRevision = o.Text, o.Vector, o.Model, o.TTL, o.IfRevision
	}
	request := ops.PutItemRequest{Caller: m.by, Namespace: namespace, Key: key, Value: value, Options: put}
	_, err = m.ops.PutItem(ctx, request)
	return public(err)
}

// Get returns an item, or [ErrNoItem].
func (m *Memory) Get(ctx context.Context, namespace []string, key string) (Item, error) {
	stored, err := m.ops.Item(ctx, ops.ItemRequest{Caller: m.by, Namespace: namespace, Key: key})
	return itemOf(stored), public(err)
}

// Delete removes an item, if there is one.
func (m *Memory) Delete(ctx context.Context, namespace []string, key string) error {
	options := memory.DeleteOptions{Writer: m.writer}
	_, err := m.ops.DeleteItem(ctx, ops.DeleteItemRequest{
		Caller: m.by, Namespace: namespace, Key: key, Options: options,
	})
	return public(err)
}

// Query selects items. With neither Text nor Vector it lists them by name.
type Query struct {
	Text   string    // ranks by meaning if there is an [Embedder], and else by keywords
	Vector []float32 // ranks by cosine
	Model  string    // that made Vector; by default the embedder's
	// Filter matches fields of the value, as in {"day": {"$gte": 3}}, with $eq,
	// $ne, $gt, $gte, $lt and $lte.
	Filter map[string]any
	Limit  int // 5 by default
	Offset int
}

// Search returns the items under a prefix of namespaces that match a query, best first.
func (m *Memory) Search(ctx context.Context, prefix []string, query Query) ([]Item, error) {
	filter, err := argument("the filter", query.Filter)
	if err != nil {
		return nil, err
	}
	found, err := m.ops.SearchItems(ctx, ops.SearchRequest{Caller: m.by, Prefix: prefix, Query: memory.Query{
		Text: query.Text, Vector: query.Vector, Model: query.Model, Filter: filter.(map[string]any),
		Limit: query.Limit, Offset: query.Offset,
	}})
	items := make([]Item, len(found.Items))
	for i, stored := range found.Items {
		items[i] = itemOf(stored)
	}
	return items, public(err)
}

// Namespaces lists, in order, the namespaces under a prefix that hold an item.
func (m *Memory) Namespaces(ctx context.Context, prefix []string) ([][]string, error) {
	found, err := m.ops.Namespaces(ctx, ops.NamespacesRequest{
		Caller: m.by, Query: memory.NamespaceQuery{Prefix: prefix},
	})
	namespaces := make([][]string, len(found))
	for i, namespace := range found {
		namespaces[i] = append([]string{}, namespace...)
	}
	return namespaces, public(err)
}

// Load puts the items of a JSON Lines file, each with "namespace", "key" and
// "value", and returns how many it stored. A bad line stores nothing.
func (m *Memory) Load(ctx context.Context, lines io.Reader) (int, error) {
	options := memory.LoadOptions{Writer: m.writer}
	stored, err := m.ops.LoadItems(ctx, ops.LoadItemsRequest{Caller: m.by, Lines: lines, Options: options})
	return stored, public(err)
}
