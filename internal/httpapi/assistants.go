package httpapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/ops"
)

var assistantKeys = []string{
	"assistant_id", "graph_id", "name", "description", "version", "config", "context", "metadata",
	"created_at", "updated_at",
}

// assistant is a deployed graph. Its version counts its deployments.
type assistant struct {
	graph            *graph.Graph
	version          int
	created, updated events.Time
}

func (a *API) deployed(x *exchange, name string) (*graph.Graph, error) {
	return a.engine.Deployed(x.ctx, ops.GraphRequest{Caller: x.caller(), Name: name})
}

func (a *API) assistant(x *exchange, name string) (assistant, error) {
	g, err := a.deployed(x, name)
	if err != nil {
		return assistant{}, err
	}
	all, err := a.engine.DeploymentHistory(x.ctx, ops.GraphRequest{Caller: x.caller(), Name: name})
	if err != nil || len(all) == 0 {
		return assistant{graph: g}, err
	}
	return assistant{g, len(all), all[0].Time, all[len(all)-1].Time}, nil
}

func (s assistant) metadata() object {
	return object{"created_by": "system", "definition": s.graph.Version}
}

func (s assistant) json() object {
	return object{
		"assistant_id": s.graph.Name, "graph_id": s.graph.Name, "name": s.graph.Name,
		"description": s.graph.Description, "version": s.version, "config": object{}, "context": object{},
		"metadata": s.metadata(), "created_at": s.created, "updated_at": s.updated,
	}
}

func (a *API) getAssistant(x *exchange) error {
	if err := x.in.done(); err != nil {
		return err
	}
	found, err := a.assistant(x, x.r.PathValue("assistant_id"))
	if err != nil {
		return err
	}
	return x.reply(found.json())
}

// findAssistants takes the last of a request's options, and lists the assistants that they pick.
func (a *API) findAssistants(x *exchange) (matches []assistant, _ error) {
	id, name, metadata := x.in.text("graph_id"), strings.ToLower(x.in.text("name")), x.in.object("metadata")
	if err := x.in.done(); err != nil {
		return nil, err
	}
	deployed, err := a.engine.Deployments(x.ctx, x.caller())
	if err != nil {
		return nil, err
	}
	for _, d := range deployed {
		if id != "" && id != d.Graph || !strings.Contains(strings.ToLower(d.Graph), name) {
			continue
		}
		found, err := a.assistant(x, d.Graph)
		if err != nil {
			return nil, err
		}
		if events.Contains(found.metadata(), metadata) {
			matches = append(matches, found)
		}
	}
	return matches, nil
}

func (a *API) countAssistants(x *exchange) error {
	matches, err := a.findAssistants(x)
	if err != nil {
		return err
	}
	return x.reply(len(matches))
}

func (a *API) searchAssistants(x *exchange) error {
	by := x.in.choice("sort_by", "created_at", "updated_at", "assistant_id", "graph_id", "name")
	ascending := x.in.choice("sort_order", "desc", "asc") == "asc"
	page, keys := x.in.page(10), x.in.choices("select", assistantKeys...)
	matches, err := a.findAssistants(x)
	if err != nil {
		return err
	}
	sortAssistants(matches, by, ascending)
	if len(matches) > page.end() {
		x.w.Header().Set("X-Pagination-Next", strconv.Itoa(page.end()))
	}
	var list []object
	for _, found := range cut(page, matches) {
		list = append(list, found.json())
	}
	return x.reply(pick(list, keys))
}

func sortAssistants(all []assistant, by string, ascending bool) {
	slices.SortFunc(all, func(p, q assistant) int {
		order := 0
		switch by {
		case "created_at":
			order = cmp.Compare(p.created, q.created)
		case "updated_at":
			order = cmp.Compare(p.updated, q.updated)
		}
		return cmp.Or(order, strings.Compare(p.graph.Name, q.graph.Name))
	})
	if !ascending {
		slices.Reverse(all)
	}
}
