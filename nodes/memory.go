package nodes

import (
	"context"
	"errors"

	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/script"
)

// taskMemory is memory in a script. It signs each revision with the task.
type taskMemory struct {
	items  *memory.Memory
	writer memory.Writer
}

// memoryOf is nil if the process has no memory.
func (r *Runner) memoryOf(a *Attempt) script.Memory {
	if r.Memory == nil {
		return nil
	}
	own := taskMemory{r.Memory.ForNodesOf(a.Task.User), memory.Writer{Thread: a.Task.Thread, Task: a.Task.ID}}
	if r.DryRun {
		return dryMemory{Memory: own, changed: map[string]any{}}
	}
	return own
}

func (m taskMemory) Put(ctx context.Context, namespace any, key string, value any, text string) error {
	ns, err := memory.NamespaceOf(namespace)
	if err == nil {
		_, err = m.items.Put(ctx, ns, key, value, memory.PutOptions{Text: text, Writer: m.writer})
	}
	return err
}

func (m taskMemory) Get(ctx context.Context, namespace any, key string) (any, error) {
	ns, err := memory.NamespaceOf(namespace)
	if err != nil {
		return nil, err
	}
	item, err := m.items.Get(ctx, ns, key)
	if errors.Is(err, memory.ErrNotFound) {
		return nil, nil
	}
	return item.Value, err
}

func (m taskMemory) Search(
	ctx context.Context, namespace any, query string, filter map[string]any, limit int,
) ([]any, error) {
	ns, err := memory.NamespaceOf(namespace)
	if err != nil || limit == 0 {
		return nil, err
	}
	results, err := m.items.Search(ctx, ns, memory.Query{Text: query, Filter: filter, Limit: limit})
	if err != nil {
		return nil, err
	}
	items := make([]any, len(results.Items))
	for i, item := range results.Items {
		items[i] = itemValue(item)
	}
	return items, nil
}

func (m taskMemory) Delete(ctx context.Context, namespace any, key string) error {
	ns, err := memory.NamespaceOf(namespace)
	if err == nil {
		_, err = m.items.Delete(ctx, ns, key, memory.DeleteOptions{Writer: m.writer})
	}
	return err
}

func itemValue(item memory.Item) map[string]any {
	namespace := make([]any, len(item.Namespace))
	for i, segment := range item.Namespace {
		namespace[i] = segment
	}
	value := map[string]any{
		"namespace": namespace, "key": item.Key, "value": item.Value, "revision": item.Revision, "score": nil,
	}
	if item.Score != nil {
		value["score"] = *item.Score
	}
	return value
}
