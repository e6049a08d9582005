package graph

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"time"

	"github.com/foldgraph/foldgraph/internal/script"
)

var (
	limitKeys    = []string{"rate", "concurrency"}
	limitUseKeys = []string{"name", "key", "cost"}

	ratePattern = regexp.MustCompile(`^([1-9][0-9]{0,8}) */ *([smhd])$`)
	ratePeriods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
)

// Limit bounds the attempts of all nodes that name it, in every thread and graph of a store.
type Limit struct {
	Name        string
	Rate        int // starts in a Period; 0 is no limit
	Period      time.Duration
	Concurrency int // 0 is no limit
}

// LimitUse is a node's limit.
type LimitUse struct {
	Name string
	Key  *Script // gives each of its values a limit of its own; may be nil
	Cost *Script // how many starts of the rate an attempt counts as; nil is 1
}

// AllLimits returns the limits of the graph and its subgraphs. Of two with one name, the outer counts.
func (g *Graph) AllLimits() map[string]Limit {
	all := map[string]Limit{}
	for _, name := range sortedKeys(g.Nodes) {
		if sub := g.Nodes[name].Subgraph; sub != nil {
			maps.Copy(all, sub.AllLimits())
		}
	}
	maps.Copy(all, g.Limits)
	return all
}

func (s section) readLimits() {
	s.graph.Limits = map[string]Limit{}
	for _, e := range s.entries("limits", "{vendor: {rate: 5/s}}") {
		limit := Limit{Name: e.key}
		if inner, ok := s.enter(e, label("limit", e.key), "limits/"+e.key, limitKeys); ok {
			inner.readLimit(&limit)
		}
		s.graph.Limits[e.key] = limit
	}
}

func (s section) readLimit(limit *Limit) {
	if err := checkName(limit.Name); err != nil {
		s.lint(s.at, "its name %v", err)
	}
	limit.Concurrency = s.count("concurrency", 0)
	if !s.body.has("rate") {
		if !s.body.has("concurrency") && !s.misspelt(limitKeys...) {
			s.fault(s.at, "it limits nothing; give it a rate such as 5/s, a concurrency, or both")
		}
		return
	}
	it := s.body.get("rate")
	parts := ratePattern.FindStringSubmatch(it.text)
	if parts == nil {
		s.fault(it.at, "rate: want a whole number from 1 for a second, minute, hour or day, "+
			"such as 5/s, 100/m, 1000/h or 50/d, got %s", it)
		return
	}
	limit.Rate, _ = strconv.Atoi(parts[1]) // nine digits fit
	limit.Period = ratePeriods[parts[2]]
}

// visibleLimits are those that a node may name: its graph's, and those of the graphs that it is written in.
func (s section) visibleLimits() map[string]Limit {
	visible := map[string]Limit{}
	maps.Copy(visible, s.outerLimits)
	maps.Copy(visible, s.graph.Limits)
	return visible
}

func (s section) readLimitUse(n *Node) {
	it := s.body.get("limit")
	if it.absent() {
		s.refuseEmpty("limit", "name one of the graph's limits, or leave it out")
		return
	}
	if work := n.Kind.Work(); work != Computes && work != CallsOut && work != RunsGo {
		s.fault(s.body.entry("limit").at, `a node of the kind %s only waits, so it has no "limit"; put that on a node `+
			"that calls out, or bound its tasks in one thread with concurrency", n.Kind)
		return
	}
	n.Limit = new(LimitUse)
	if it.shape == objectShape {
		use, _ := s.option("limit", limitUseKeys)
		if use.body.has("key") {
			n.Limit.Key = use.compile("key", script.Charge)
		}
		if use.body.has("cost") {
			n.Limit.Cost = use.compile("cost", script.Charge)
		}
		if !use.require("name", "name one of the graph's limits") {
			return
		}
		it = it.get("name")
	}
	name, ok := s.textOf(it, "limit")
	visible := s.visibleLimits()
	limit, declared := visible[name]
	if ok && !declared {
		fix := fmt.Sprintf("; declare it, as in limits: {%s: {rate: 5/s}}", name)
		if ratePattern.MatchString(name) {
			fix = fmt.Sprintf("; a node names its limit, so declare limits: {vendor: {rate: %s}}, "+
				"and write limit: vendor", name)
		}
		s.fault(it.at, "limit: unknown limit %q%s", name, cmp.Or(s.hint(name, sortedKeys(visible)), fix))
	}
	if declared {
		n.Limit.Name, s.graph.Limits[name] = name, limit // a subgraph is stored on its own, so it keeps a copy
	}
}

func (r *reader) canonicalLimitUse(use *LimitUse) any {
	if use.Key == nil && use.Cost == nil {
		return use.Name
	}
	o := object{"name": use.Name}
	r.putScripts(o, map[string]*Script{"key": use.Key, "cost": use.Cost})
	return o
}

func canonicalLimits(limits map[string]Limit) object {
	all := object{}
	for name, limit := range limits {
		o := object{}
		put(o, "concurrency", int64(limit.Concurrency), 0)
		for unit, period := range ratePeriods {
			if period == limit.Period {
				o["rate"] = fmt.Sprintf("%d/%s", limit.Rate, unit)
			}
		}
		all[name] = o
	}
	return all
}
