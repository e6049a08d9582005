package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// maxServerTools ends a list whose pages never do.
const maxServerTools = 1_000

// offersFor asks the servers among a model's tools what they have now.
func (r *Runner) offersFor(ctx context.Context, a *Attempt) (offers []events.Offer, _ error) {
	for _, node := range a.Node.LLM.Servers {
		offer, given := offerOf(a.Offers, node.Name)
		if !given {
			tools, err := r.listTools(ctx, a.Task, node)
			if err != nil {
				return nil, err
			}
			offer = events.NewOffer(node.Name, tools)
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

func offerOf(offers []events.Offer, node string) (events.Offer, bool) {
	at := slices.IndexFunc(offers, func(offer events.Offer) bool { return offer.Node == node })
	if at < 0 {
		return events.Offer{}, false
	}
	return offers[at], true
}

// toStore leaves out the lists that the thread's log has already.
func (a *Attempt) toStore(offers []events.Offer) []events.Offer {
	offers = slices.Clone(offers)
	for i, offer := range offers {
		if a.StoredOffers[offer.Node] == offer.Digest {
			offers[i].Tools = nil
		}
	}
	return offers
}

func (r *Runner) listTools(ctx context.Context, task events.Task, node *graph.Node) ([]events.OfferedTool, error) {
	listing, stop := context.WithTimeoutCause(ctx, node.RunTimeout(), errTimeout)
	defer stop()
	var all []*mcp.Tool
	server := r.serverOf(task, node)
	err := server.use(listing, func(session *mcp.ClientSession) error {
		for tool, err := range session.Tools(listing, nil) {
			if err != nil {
				return err
			}
			if len(all) == maxServerTools {
				return fmt.Errorf("it has more than the limit of %d tools", maxServerTools)
			}
			all = append(all, tool)
		}
		return nil
	})
	if err != nil && errors.Is(context.Cause(listing), errTimeout) {
		return nil, events.Errorf(events.Timeout, "the MCP server %q did not list its tools within its timeout of %v",
			node.Name, node.RunTimeout())
	}
	if err != nil {
		return nil, err
	}
	return chooseTools(node, all, server.known())
}

// chooseTools sorts them, so that a server's order changes neither the prompt nor the offer.
func chooseTools(node *graph.Node, all []*mcp.Tool, known *secrets) (chosen []events.OfferedTool, _ error) {
	slices.SortStableFunc(all, func(a, b *mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	names, mask := make([]string, len(all)), known.credentials.Mask
	for i, tool := range all {
		names[i] = mask(tool.Name)
		if node.MCP.Tools != nil && !slices.Contains(node.MCP.Tools, tool.Name) {
			continue
		}
		chosen = append(chosen, events.OfferedTool{
			Name: names[i], Description: mask(tool.Description),
			Parameters: textOf(known.maskReply(parametersOf(tool))),
		})
	}
	for _, wanted := range node.MCP.Tools {
		if !slices.Contains(names, wanted) {
			return nil, final("the MCP server %q has no tool %q; it has %s", node.Name, wanted, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

// parametersOf adds the keys that some models' APIs demand.
func parametersOf(tool *mcp.Tool) map[string]any {
	schema, _ := valueOfJSON(tool.InputSchema).(map[string]any)
	if schema == nil {
		schema = map[string]any{"type": "object"}
	}
	if schema["properties"] == nil {
		schema["properties"] = map[string]any{}
	}
	return schema
}

// Tools lists all that a model is shown: its own tools, and then those that its servers have offered.
func Tools(m *graph.LLM, offers []events.Offer) ([]*graph.Tool, error) {
	tools := slices.Clip(m.Tools)
	for _, node := range m.Servers {
		offer, _ := offerOf(offers, node.Name)
		if offer.Tools == nil {
			return nil, final("what the MCP server %q offered is not recorded", node.Name)
		}
		for _, offered := range offer.Tools {
			tool := &graph.Tool{
				Name: asToolName(node.MCP.Prefix + offered.Name), Node: node.Name, Description: offered.Description,
				Parameters: graph.ServerSchema(offered.Parameters),
			}
			if tool.Name != offered.Name {
				tool.OnServer = offered.Name
			}
			if at := slices.IndexFunc(tools, func(t *graph.Tool) bool { return t.Name == tool.Name }); at >= 0 {
				return nil, final("%q and %q both have a tool named %q; give %[2]q a prefix, "+
					"or name the tools to use in its tools", tools[at].Node, node.Name, tool.Name)
			}
			tools = append(tools, tool)
		}
	}
	return tools, nil
}
