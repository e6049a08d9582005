package service

import (
	"context"
	"errors"
	"io"

	"github.com/foldgraph/foldgraph/memory"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// Stack is a store with its memory and a service on it: all that a front needs.
type Stack struct {
	*Service
	Store  *streams.Store
	Memory *memory.Memory

	closers []io.Closer
}

// StackConfig says how to open a [Stack].
type StackConfig struct {
	Store  streams.Config // its Logger is the service's too
	Memory memory.Options
	Hooks  Hooks
	// Observers that are an [io.Closer] are closed with the stack.
	Observers []Observer
}

// Open opens the store and starts a service on it.
func Open(ctx context.Context, cfg StackConfig) (*Stack, error) {
	store, err := streams.Open(ctx, cfg.Store)
	if err != nil {
		return nil, err
	}
	stack := &Stack{Store: store, Memory: memory.New(store, cfg.Memory)}
	runner := &nodes.Runner{Store: store, Memory: stack.Memory}
	if stack.Service, err = New(Config{Log: store, Runner: runner, Logger: cfg.Store.Logger, Hooks: cfg.Hooks}); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	for _, observer := range cfg.Observers {
		stack.Observe(observer)
		if closer, closes := observer.(io.Closer); closes {
			stack.closers = append(stack.closers, closer)
		}
	}
	return stack, nil
}

// Close stops the service, and then closes the store.
func (s *Stack) Close() error {
	s.Service.Close()
	s.Memory.Close()
	err := s.Store.Close()
	for _, closer := range s.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}
