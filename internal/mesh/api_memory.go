package mesh

import (
	"errors"
	"slices"

	"github.com/foldgraph/foldgraph/memory"
)

// recentRevisions is how far back a repeated request_id is recognised.
const recentRevisions = 100

var memoryEndpoints = []endpoint{
	{"memory.put", "namespace* key* value* text vector model ttl if_revision" + callerKeys, (*call).put},
	{"memory.get", "namespace* key*" + callerKeys, (*call).get},
	{"memory.search", "namespace query vector model filter limit offset" + callerKeys, (*call).search},
	{"memory.delete", "namespace* key* if_revision" + callerKeys, (*call).forget},
}

func (c *call) put() (any, error) {
	namespace, key := c.namespace(), c.text("key")
	options := memory.PutOptions{
		Text: c.text("text"), Vector: c.vector(), Model: c.text("model"), TTL: c.duration("ttl"), IfRevision: c.revision(), Writer: c.writer(),
	}
	if c.err != nil {
		return nil, c.err
	}
	if earlier, err := c.earlier(namespace, key); earlier != nil || err != nil {
		return earlier, err
	}
	return c.stack.Memory.Put(c.ctx, namespace, key, c.body["value"], options)
}

func (c *call) get() (any, error) {
	namespace, key := c.namespace(), c.text("key")
	if c.err != nil {
		return nil, c.err
	}
	return c.stack.Memory.Get(c.ctx, namespace, key)
}

func (c *call) search() (any, error) {
	namespace, query := c.namespace(), memory.Query{Text: c.text("query"), Vector: c.vector(), Model: c.text("model"), Filter: c.object("filter")}
	query.Limit, _ = c.count("limit")
	query.Offset, _ = c.count("offset")
	if c.err != nil {
		return nil, c.err
	}
	results, err := c.stack.Memory.Search(c.ctx, namespace, query)
	return append([]memory.Item{}, results.Items...), err
}

func (c *call) forget() (any, error) {
	namespace, key, options := c.namespace(), c.text("key"), memory.DeleteOptions{IfRevision: c.revision(), Writer: c.writer()}
	if c.err != nil {
		return nil, c.err
	}
	if earlier, err := c.earlier(namespace, key); earlier != nil || err != nil {
		return map[string]bool{"deleted": true}, err
	}
	existed, err := c.stack.Memory.Delete(c.ctx, namespace, key, options)
	return map[string]bool{"deleted": existed}, err
}

func (c *call) namespace() memory.Namespace {
	if c.body["namespace"] == nil {
		return nil
	}
	namespace, err := memory.NamespaceOf(c.body["namespace"])
	if err != nil {
		c.fault(`"namespace": %w`, err)
	}
	return namespace
}

func (c *call) vector() []float32 {
	if c.body["vector"] == nil {
		return nil
	}
	vector, err := memory.VectorOf(c.body["vector"])
	if err != nil {
		c.fault(`"vector": %w`, err)
	}
	return vector
}

func (c *call) revision() *int64 {
	if revision, given := c.count("if_revision"); given {
		return new(int64(revision))
	}
	return nil
}

func (c *call) writer() memory.Writer {
	by := c.caller()
	writer := memory.Writer{Actor: by.Actor, Reason: by.Reason}
	if by.Origin.Request != "" {
		writer.Task = "request:" + by.Origin.Request
	}
	return writer
}

// earlier returns the recent revision that this request has made already, or nil.
func (c *call) earlier(namespace memory.Namespace, key string) (*memory.Item, error) {
	task := c.writer().Task
	if task == "" {
		return nil, nil
	}
	revisions, err := c.stack.Memory.History(c.ctx, namespace, key, recentRevisions)
	if at := slices.IndexFunc(revisions, func(item memory.Item) bool { return item.Writer.Task == task }); at >= 0 {
		return &revisions[at], nil
	}
	if errors.Is(err, memory.ErrNotFound) {
		err = nil
	}
	return nil, err
}
