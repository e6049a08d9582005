package foldgraph

import (
	"maps"

	"github.com/foldgraph/foldgraph/internal/govalue"
)

// Limit bounds the attempts of the nodes that name it, across all threads, graphs and
// processes of a store. Give it a rate, a concurrency or both.
type Limit struct {
	Rate        string `json:"rate,omitempty"` // such as "5/s", "100/m" or "1000/h"
	Concurrency int    `json:"concurrency,omitzero"`
}

// Limit declares a limit for [Limited]. The latest deployment of its name sets its figures for the whole store.
func (b *Builder[S]) Limit(name string, limit Limit) {
	value, err := govalue.Encode(limit)
	if err != nil {
		b.draft.fault("limit %q: %v", name, err)
	}
	setWithin(b.draft.top, "limits", name, value)
}

// Limited makes each attempt of the node wait for a limit that [Builder.Limit] declares.
func Limited(name string) NodeOption { return limitSetting("name", name) }

// LimitKey is a script over state and task. Each of its values has the [Limited] node's limit to itself.
func LimitKey(script string) NodeOption { return limitSetting("key", script) }

// LimitCost is a script over state and task that says how many starts of the rate an attempt counts as.
func LimitCost(script string) NodeOption { return limitSetting("cost", script) }

func limitSetting(key, value string) NodeOption {
	return func(n *node) { setWithin(n.definition, "limit", key, value) }
}

// setWithin sets a key of an inner object, on a copy, since a graph that was built may share it.
func setWithin(definition map[string]any, outer, key string, value any) {
	inner := map[string]any{}
	earlier, _ := definition[outer].(map[string]any)
	maps.Copy(inner, earlier)
	inner[key] = value
	definition[outer] = inner
}
