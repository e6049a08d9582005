package service

import (
	"context"
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/internal/memory"
)

// recentRevisions is how far back in a memory item a repeated request is recognised.
const recentRevisions = 100

// MemoryWriter is the caller as the writer of a memory item.
func (c Caller) MemoryWriter() memory.Writer {
	writer := memory.Writer{Actor: c.Actor, Reason: c.Reason}
	if c.Origin.Request != "" {
		writer.Task = "request:" + c.Origin.Request
	}
	return writer
}

// RevisionBy returns the recent revision of an item that the caller's request has made already, or nil.
func (s *Stack) RevisionBy(ctx context.Context, by Caller, namespace memory.Namespace, key string) (*memory.Item, error) {
	task := by.MemoryWriter().Task
	if task == "" {
		return nil, nil
	}
	revisions, err := s.Memory.History(ctx, namespace, key, recentRevisions)
	at := slices.IndexFunc(revisions, func(item memory.Item) bool { return item.Writer.Task == task })
	if at >= 0 {
		return &revisions[at], nil
	}
	if errors.Is(err, memory.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}
