package main

import (
	"context"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func (r *replay) promptCommand() *cobra.Command {
	var node string
	cmd := &cobra.Command{
		Use:   "prompt THREAD STEP",
		Short: "Print the request that a step sent to a model",
		Long: `Rebuilds from the log the body that an llm node sent for STEP, and prints it as JSON.
STEP is the one that holds the reply, or would have if the task failed. A task that
was retried gives its last request. If several tasks asked, each has a line.

It needs no model, MCP server or memory.`,
		Example: `  replay prompt t1 3
  replay prompt t1 3 --node agent | jq .messages
  replay prompt --file t1.jsonl 3`,
		Args: threadAnd("STEP"),
		RunE: func(cmd *cobra.Command, args []string) error {
			last := len(args) - 1
			step, err := strconv.Atoi(args[last])
			if err != nil || step < 0 {
				return refusal.WrongCall("STEP is %q; give a step's number, as replay history lists them", args[last])
			}
			return r.readThread(cmd, args[:last], func(ctx context.Context, log source, thread string) error {
				prompts, err := log.Prompts(ctx, ops.PromptsRequest{ThreadRequest: r.Thread(thread), Step: step, Node: node})
				if err != nil {
					return err
				}
				return r.printPrompts(prompts)
			})
		},
	}
	cmd.Flags().StringVar(&node, "node", "", "only the requests of the node `NAME`")
	return r.reading(cmd)
}

func (r *replay) printPrompts(prompts []ops.Prompt) error {
	for _, prompt := range prompts {
		if err := r.Print(jsontext.Value(prompt.Body)); err != nil {
			return err
		}
	}
	return nil
}
