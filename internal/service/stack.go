package service

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// cleanupPatience is how long a deletion spends on removing copies that did not finish.
const cleanupPatience = 5 * time.Second

// Stack is a store with its memory and a service on it: all that a front needs.
type Stack struct {
	*Service
	Store  *streams.Store
	Memory *memory.Memory

	observers []Observer
}

// StackConfig says how to open a [Stack].
type StackConfig struct {
	Store  streams.Config // its Logger is the service's too
	Memory memory.Options
	// Observers that are an [io.Closer] are closed with the stack.
	Observers []Observer
}

// Open opens the store and starts a service on it.
func Open(ctx context.Context, cfg StackConfig) (*Stack, error) {
	stack := &Stack{observers: cfg.Observers}
	var err error
	if stack.Store, err = streams.Open(ctx, cfg.Store); err != nil {
		return nil, errors.Join(err, stack.closeObservers())
	}
	stack.Memory = memory.New(stack.Store, cfg.Memory)
	runner := &nodes.Runner{Store: stack.Store, Memory: stack.Memory}
	unused := func(ctx context.Context, t *history.Thread) error {
		return notice.Publisher{Store: stack.Store, Reader: stack.reader}.SetAsideUnused(ctx, t)
	}
	stack.Service, err = New(Config{Log: stack.Store, Runner: runner, Logger: cfg.Store.Logger, Unused: unused})
	if err != nil {
		return nil, errors.Join(err, stack.Store.Close(), stack.closeObservers())
	}
	for _, observer := range cfg.Observers {
		stack.Observe(observer)
	}
	return stack, nil
}

// Close stops the service, and then closes the store.
func (s *Stack) Close() error {
	s.Service.Close()
	s.Memory.Close()
	return errors.Join(s.Store.Close(), s.closeObservers())
}

func (s *Stack) closeObservers() (err error) {
	for _, observer := range s.observers {
		if closer, closes := observer.(io.Closer); closes {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}
