package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/inspector"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

func (r *replay) uiCommand() *cobra.Command {
	var listener guard.Config
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Look at threads in a browser, read-only",
		Long: `Serve the inspector for a store or an export, until Ctrl-C. It prints a link that
holds a new token; whoever has the link can read every thread.

This page only reads. The one that engine serve --http serves also answers
interrupts, edits state, forks and resumes.`,
		Example: `  replay ui
  replay ui --file t1.jsonl --listen 8080`,
		Args:              cli.Args(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := listener.Check(); err != nil {
				return refusal.WrongCall("%w", err)
			}
			return r.read(cmd, needs{mayBeDamaged: true}, func(ctx context.Context, log source) error {
				return r.serveUI(ctx, listener, log)
			})
		},
	}
	cmd.Flags().StringVar(&listener.Addr, "listen", "127.0.0.1:0",
		"the `ADDR` to serve on, as port or host:port; port 0 picks a free one")
	listener.AddFlags(cmd.Flags())
	return r.reading(cmd)
}

func (r *replay) serveUI(ctx context.Context, listener guard.Config, log source) error {
	cfg := inspector.Config{Engine: log.Engine, Token: guard.NewToken()}
	if log.file != nil {
		if err := log.file.Intact(); err != nil {
			r.Warnf("%v", err)
		}
	}
	listener.Logger = r.Logger()
	server, err := guard.Listen(listener)
	if err != nil {
		return err
	}
	defer server.Close()
	defer context.AfterFunc(ctx, server.Close)()

	link := inspector.Link(server.URL, cfg.Token)
	if r.json {
		err = r.PrintLine(map[string]string{"http": server.URL, "token": cfg.Token, "link": link})
	} else {
		r.Notef("Open this link in a browser. Ctrl-C stops the inspector.")
		_, err = fmt.Fprintln(r.Stdout, link)
	}
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	inspector.Mount(mux, cfg)
	return server.Serve(mux)
}
