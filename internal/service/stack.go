package service

import (
	"context"
	"errors"
	"io"

	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

// Stack is a store with its memory and a service on it: all that a front needs.
type Stack struct {
	*Service
	Store    *streams.Store
	StoreLog *StoreLog // on Store
	Memory   *memory.Memory
	// Notices and Rejected are the streams of run notices, and of messages that could not be used.
	Notices, Rejected *Bounded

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
	stack.StoreLog = NewStoreLog(stack.Store)
	stack.Notices, stack.Rejected = newNotices(stack), newRejected(stack)
	stack.Memory = memory.New(stack.Store, cfg.Memory)
	runner := &nodes.Runner{Store: stack.Store, Memory: stack.Memory}
	stack.Service, err = New(Config{Log: stack.StoreLog, Runner: runner, Logger: cfg.Store.Logger, Unused: stack.SetAsideUnused})
	if err != nil {
		return nil, errors.Join(err, stack.StoreLog.Close(), stack.closeObservers())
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
	return errors.Join(s.StoreLog.Close(), s.closeObservers())
}

func (s *Stack) closeObservers() (err error) {
	for _, observer := range s.observers {
		if closer, closes := observer.(io.Closer); closes {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}
