package natsapi

import "github.com/foldgraph/foldgraph/internal/memory"

var memoryEndpoints = []endpoint{
	{"memory.put", "namespace* key* value* text vector model ttl if_revision" + callerKeys, (*call).put},
	{"memory.get", "namespace* key*" + callerKeys, (*call).get},
	{"memory.search", "namespace query vector model filter limit offset" + callerKeys, (*call).search},
	{"memory.delete", "namespace* key* if_revision" + callerKeys, (*call).forget},
}

func (c *call) put() (any, error) {
	namespace, key := c.namespace(), c.text("key")
	options := memory.PutOptions{
		Text: c.text("text"), Vector: c.vector(), Model: c.text("model"), TTL: c.duration("ttl"), IfRevision: c.revision(),
		Writer: c.caller().MemoryWriter(),
	}
	if c.err != nil {
		return nil, c.err
	}
	if earlier, err := c.stack.RevisionBy(c.ctx, c.caller(), namespace, key); earlier != nil || err != nil {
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
	namespace, key, options := c.namespace(), c.text("key"), memory.DeleteOptions{IfRevision: c.revision(), Writer: c.caller().MemoryWriter()}
	if c.err != nil {
		return nil, c.err
	}
	if earlier, err := c.stack.RevisionBy(c.ctx, c.caller(), namespace, key); earlier != nil || err != nil {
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
