package service

import (
	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/layout"
	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/wakeup"
	"github.com/foldgraph/foldgraph/streams"
)

// StoreLog is a store as a [Log], with the means to keep more in its namespace.
type StoreLog struct {
	*streams.Store
	*wakeup.Client
	Link  *link.Link // on the store's connection
	Names layout.Names
	Shape layout.Shape
}

// NewStoreLog takes over a store.
func NewStoreLog(store *streams.Store) *StoreLog {
	l := &StoreLog{
		Store: store, Link: link.NewInDomain(store.Conn(), store.Domain()), Names: layout.NamesOf(store.Namespace()),
		Shape: layout.Shape{Replicas: store.Replicas(), MaxBytes: store.MaxBytes(), Embedded: store.Token() != ""},
	}
	l.Client = wakeup.New(l.Link, l.Names, l.Shape)
	return l
}

// ChunkSubject returns the subject of a task's live chunks. Each is JSON, or else text.
func (l *StoreLog) ChunkSubject(key events.Key, ticket string) string {
	return l.Names.Chunk(key, ticket)
}

// Close ends the calls in flight, and closes the store.
func (l *StoreLog) Close() error {
	l.Link.Close()
	return l.Store.Close()
}
