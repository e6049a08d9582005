package ops

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/foldgraph/foldgraph/internal/memory"
)

// recentRevisions is how far back in a memory item a repeated request is recognised.
const recentRevisions = 100

// ItemRequest is a request that only names a memory item.
type ItemRequest struct {
	Caller
	Namespace memory.Namespace
	Key       string
}

// PutItemRequest stores a value as an item's next revision.
type PutItemRequest struct {
	Caller
	Namespace memory.Namespace
	Key       string
	Value     any
	// Options need a Writer only for the write of a task.
	Options memory.PutOptions
}

// PutItem stores a value. A repeat of a request returns the revision that it made.
func (e *Engine) PutItem(ctx context.Context, request PutItemRequest) (memory.Item, error) {
	items, err := e.admitMemory(ctx, request.Caller, writeMemory)
	if err != nil {
		return memory.Item{}, err
	}
	earlier, err := earlierRevision(ctx, items, ItemRequest{request.Caller, request.Namespace, request.Key})
	if err != nil {
		return memory.Item{}, err
	}
	if earlier != nil {
		return *earlier, nil
	}
	request.Options.Writer = writerOf(request.Caller, request.Options.Writer)
	return items.Put(ctx, request.Namespace, request.Key, request.Value, request.Options)
}

// RenewRequest names items that have just been read.
type RenewRequest struct {
	Caller
	Items []memory.Item
}

// RenewItems starts their times to live anew.
func (e *Engine) RenewItems(ctx context.Context, request RenewRequest) error {
	items, err := e.admitMemory(ctx, request.Caller, writeMemory)
	if err != nil {
		return err
	}
	for _, item := range request.Items {
		if err := items.Renew(ctx, item, writerOf(request.Caller, memory.Writer{})); err != nil {
			return err
		}
	}
	return nil
}

// DeleteItemRequest deletes an item.
type DeleteItemRequest struct {
	Caller
	Namespace memory.Namespace
	Key       string
	// Options need a Writer only for the write of a task.
	Options memory.DeleteOptions
}

// DeleteItem deletes an item, and reports whether there was one.
func (e *Engine) DeleteItem(ctx context.Context, request DeleteItemRequest) (existed bool, _ error) {
	items, err := e.admitMemory(ctx, request.Caller, writeMemory)
	if err != nil {
		return false, err
	}
	earlier, err := earlierRevision(ctx, items, ItemRequest{request.Caller, request.Namespace, request.Key})
	if err != nil || earlier != nil {
		return earlier != nil, err
	}
	request.Options.Writer = writerOf(request.Caller, request.Options.Writer)
	return items.Delete(ctx, request.Namespace, request.Key, request.Options)
}

// writerOf adds the caller to what is known of a write's task.
func writerOf(by Caller, writer memory.Writer) memory.Writer {
	writer.Actor, writer.Reason = by.Actor, by.Reason
	if by.Origin.Request != "" {
		writer.Task = "request:" + by.Origin.Request
	}
	return writer
}

// earlierRevision returns the recent revision that a write's request has made already, or nil.
func earlierRevision(ctx context.Context, items *memory.Memory, request ItemRequest) (*memory.Item, error) {
	task := writerOf(request.Caller, memory.Writer{}).Task
	if task == "" {
		return nil, nil
	}
	revisions, err := items.History(ctx, request.Namespace, request.Key, recentRevisions)
	at := slices.IndexFunc(revisions, func(item memory.Item) bool { return item.Writer.Task == task })
	if at >= 0 {
		return &revisions[at], nil
	}
	if errors.Is(err, memory.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}

// Item returns an item, or fails with the code [UnknownItem].
func (e *Engine) Item(ctx context.Context, request ItemRequest) (memory.Item, error) {
	items, err := e.admitMemory(ctx, request.Caller, readMemory)
	if err != nil {
		return memory.Item{}, err
	}
	return items.Get(ctx, request.Namespace, request.Key)
}

// Revisions returns at most limit of an item's revisions, or all for 0, newest first.
func (e *Engine) Revisions(ctx context.Context, request ItemRequest, limit int) ([]memory.Item, error) {
	items, err := e.admitMemory(ctx, request.Caller, readMemory)
	if err != nil {
		return nil, err
	}
	return items.History(ctx, request.Namespace, request.Key, limit)
}

// SearchRequest finds items under a prefix of namespaces.
type SearchRequest struct {
	Caller
	Prefix memory.Namespace
	Query  memory.Query
}

// SearchItems returns the items that match, best first.
func (e *Engine) SearchItems(ctx context.Context, request SearchRequest) (memory.Results, error) {
	items, err := e.admitMemory(ctx, request.Caller, readMemory)
	if err != nil {
		return memory.Results{}, err
	}
	return items.Search(ctx, request.Prefix, request.Query)
}

// NamespacesRequest lists namespaces.
type NamespacesRequest struct {
	Caller
	Query memory.NamespaceQuery
}

// Namespaces lists, in order, the namespaces that hold an item.
func (e *Engine) Namespaces(ctx context.Context, request NamespacesRequest) ([]memory.Namespace, error) {
	items, err := e.admitMemory(ctx, request.Caller, readMemory)
	if err != nil {
		return nil, err
	}
	return items.Namespaces(ctx, request.Query)
}

// LoadItemsRequest puts the items of a JSON Lines file.
type LoadItemsRequest struct {
	Caller
	Lines io.Reader
	// Options need a Writer only for the write of a task.
	Options memory.LoadOptions
}

// LoadItems returns how many items it stored. A bad line stores nothing.
func (e *Engine) LoadItems(ctx context.Context, request LoadItemsRequest) (int, error) {
	items, err := e.admitMemory(ctx, request.Caller, writeMemory)
	if err != nil {
		return 0, err
	}
	request.Options.Writer = writerOf(request.Caller, request.Options.Writer)
	return items.Load(ctx, request.Lines, request.Options)
}
