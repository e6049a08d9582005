package nodes

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/script"
)

// dryMemory reads memory, and keeps a script's changes to itself. A get sees them, and a search does not.
type dryMemory struct {
	script.Memory
	changed map[string]any // nil for a deleted item
}

func (m dryMemory) Put(_ context.Context, namespace any, key string, value any, _ string) error {
	id, err := itemID(namespace, key)
	if err == nil {
		m.changed[id] = value
	}
	return err
}

func (m dryMemory) Delete(ctx context.Context, namespace any, key string) error {
	return m.Put(ctx, namespace, key, nil, "")
}

func (m dryMemory) Get(ctx context.Context, namespace any, key string) (any, error) {
	id, err := itemID(namespace, key)
	if value, isChanged := m.changed[id]; isChanged || err != nil {
		return value, err
	}
	return m.Memory.Get(ctx, namespace, key)
}

func itemID(namespace any, key string) (string, error) {
	segments, err := memory.NamespaceOf(namespace)
	parts := []any{key}
	for _, segment := range segments {
		parts = append(parts, segment)
	}
	return textOf(parts), err
}
