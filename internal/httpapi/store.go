package httpapi

import (
	"math"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// longestTTL is a century, in minutes.
const longestTTL = 100 * 365 * 24 * 60

// namespace takes a list of labels. In a query they are joined by dots, or are a JSON list.
func (o *options) namespace(key string) memory.Namespace {
	given, inQuery := o.values[key].(queryValues)
	labels := o.texts(key)
	if inQuery && len(labels) == 1 && labels[0] == given[0] {
		return strings.Split(labels[0], ".")
	}
	return labels
}

// minutes takes a number of minutes, as LangGraph's clients send, or a duration with a unit.
func (o *options) minutes(key string) time.Duration {
	var minutes float64
	switch v := events.Rounded(o.value(key).Value).(type) {
	case nil:
		return 0
	case int64:
		minutes = float64(v)
	case float64:
		minutes = v
	case string:
		d, _ := clock.ParseDuration(v) // a bad one is zero
		minutes = d.Minutes()
	}
	if minutes <= 0 || minutes > longestTTL {
		o.wrong(key, "more than 0 and up to a century: a number of minutes, or "+clock.DurationSyntax)
	}
	return time.Duration(math.Ceil(minutes * float64(time.Minute)))
}

// index takes false, or the paths of the fields that searches are to match.
func (o *options) index(key string, value any) (put memory.PutOptions) {
	if _, isFlag := o.values[key].(bool); isFlag {
		return memory.PutOptions{Unranked: !o.flag(key)}
	}
	paths := o.texts(key)
	var texts []string
	for _, path := range paths {
		if path == "$" {
			return put
		}
		if strings.ContainsAny(path, "[]{}*") {
			o.fail(unsupported(key, " with brackets or wildcards; name fields, such as a.b"))
		}
		if text := textAt(value, path); text != "" {
			texts = append(texts, text)
		}
	}
	return memory.PutOptions{Text: strings.Join(texts, "\n"), Unranked: len(paths) > 0 && len(texts) == 0}
}

func textAt(value any, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		fields, _ := value.(object)
		value = fields[name]
	}
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	data, _ := events.AppendValue(nil, value) // it was decoded from JSON
	return string(data)
}

func (a *API) putItem(x *exchange) error {
	namespace, key, value := x.in.namespace("namespace"), x.in.required("key"), x.in.value("value")
	if !value.Present {
		x.in.wrong("value", "given")
	}
	put := x.in.index("index", value.Value)
	put.TTL = x.in.minutes("ttl")
	if err := x.in.done(); err != nil {
		return err
	}
	request := ops.PutItemRequest{Caller: x.writer(), Namespace: namespace, Key: key, Value: value.Value, Options: put}
	if _, err := a.engine.PutItem(x.ctx, request); err != nil {
		return err
	}
	return x.noContent()
}

// renewIf starts the items' times to live anew, if the client has asked for that.
func (a *API) renewIf(x *exchange, wanted bool, items ...memory.Item) error {
	if !wanted {
		return nil
	}
	return a.engine.RenewItems(x.ctx, ops.RenewRequest{Caller: x.caller(), Items: items})
}

func (a *API) getItem(x *exchange) error {
	namespace, key, renews := x.in.namespace("namespace"), x.in.required("key"), x.in.flag("refresh_ttl")
	if err := x.in.done(); err != nil {
		return err
	}
	item, err := a.engine.Item(x.ctx, ops.ItemRequest{Caller: x.caller(), Namespace: namespace, Key: key})
	if ops.Code(err) == ops.UnknownItem {
		return x.reply(nil)
	}
	if err != nil {
		return err
	}
	if err := a.renewIf(x, renews, item); err != nil {
		return err
	}
	return x.reply(item)
}

func (a *API) deleteItem(x *exchange) error {
	namespace, key := x.in.namespace("namespace"), x.in.required("key")
	if err := x.in.done(); err != nil {
		return err
	}
	request := ops.DeleteItemRequest{Caller: x.writer(), Namespace: namespace, Key: key}
	if _, err := a.engine.DeleteItem(x.ctx, request); err != nil {
		return err
	}
	return x.noContent()
}

func (a *API) searchItems(x *exchange) error {
	prefix, page, renews := x.in.namespace("namespace_prefix"), x.in.page(10), x.in.flag("refresh_ttl")
	query := memory.Query{
		Text: x.in.text("query"), Filter: x.in.object("filter"), Limit: page.limit, Offset: page.offset,
	}
	if err := x.in.done(); err != nil {
		return err
	}
	results, err := a.engine.SearchItems(x.ctx, ops.SearchRequest{Caller: x.caller(), Prefix: prefix, Query: query})
	if err != nil {
		return err
	}
	if err := a.renewIf(x, renews, results.Items...); err != nil {
		return err
	}
	return x.reply(results)
}

func (a *API) listNamespaces(x *exchange) error {
	page := x.in.page(100)
	query := memory.NamespaceQuery{
		Prefix: x.in.namespace("prefix"), Suffix: x.in.namespace("suffix"),
		MaxDepth: x.in.count("max_depth", 0, 1, math.MaxInt32), Limit: page.limit, Offset: page.offset,
	}
	if err := x.in.done(); err != nil {
		return err
	}
	namespaces, err := a.engine.Namespaces(x.ctx, ops.NamespacesRequest{Caller: x.caller(), Query: query})
	if err != nil {
		return err
	}
	return x.reply(object{"namespaces": namespaces})
}
