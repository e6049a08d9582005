package main

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

const (
	defaultDrain = 25 * time.Second // within the 30 s that supervisors commonly give
	minAckWait   = 100 * time.Millisecond
)

// readyLine is what serve prints once it is ready.
type readyLine struct {
	NATS  string `json:"nats"`
	HTTP  string `json:"http"`
	Token string `json:"token"`
	// Inspector is a link with a token of its own, which opens nothing but the page.
	Inspector string `json:"inspector,omitzero"`
}

type serveFlags struct {
	listen         string
	sealKey        string
	webhookHosts   []string
	allowCommands  bool
	ackWait, drain time.Duration
	http           *httpFront
	callbacks      callbackFlags
}

func serveCommand(app *cli.App) *cobra.Command {
	flags := new(serveFlags)
	cmd := &cobra.Command{
		Use:   "serve [GRAPH...]",
		Short: "Run the fold service until it is stopped",
		Long: `Run the fold service: it drives every thread of the store, answers the NATS API,
sends run notices, and serves the triggers of the deployed graphs. Several may share
a store, and any may die.

A file is deployed unless the store had its definition at the graph's last deployment,
so a restarted old replica rolls nothing back. When it is ready it prints one line, with
the NATS URL and the token that clients of the embedded server need. On SIGTERM or Ctrl-C
it hands its threads over, and lets the tasks in flight finish.`,
		Example: `  engine serve examples/report.yaml --listen 127.0.0.1:4222
  engine serve examples/report.yaml --http 2024
  engine serve --nats nats://a:4222,nats://b:4222,nats://c:4222 --replicas 3`,
		Args:              cli.Args("[GRAPH...]"),
		ValidArgsFunction: cli.CompleteGraphs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("seal-key") && flags.sealKey == "" {
				return refusal.WrongCall("--seal-key is empty; give it a file, or leave it out")
			}
			return serve(cmd.Context(), app, flags, args)
		},
	}
	cmd.Flags().StringVar(&flags.listen, "listen", "",
		"the embedded NATS server's `ADDR`, as host:port; port 0 picks a free one (default on loopback)")
	cli.DurationVar(cmd.Flags(), &flags.ackWait, "ack-wait", 0,
		"how long a worker may be silent before its task goes to another (default 30s, or as each queue has it)")
	cli.DurationVar(cmd.Flags(), &flags.drain, "drain", defaultDrain,
		"how long tasks in flight have to finish, once it is told to stop")
	cmd.Flags().StringVar(&flags.sealKey, "seal-key", "",
		"seal the store every 10 s with the private key in `FILE`, as engine seal does")
	cmd.Flags().StringSliceVar(&flags.webhookHosts, "webhook-allow", nil,
		"a `HOST`, or host:port, that a run's webhook may be sent to; repeat it, or use commas (default none)")
	cmd.Flags().BoolVar(&flags.allowCommands, "allow-commands", false,
		"start the command of any mcp node in the store, so that whoever can write there can run programs here")
	flags.http = newHTTPFront(app, cmd.Flags())
	flags.callbacks.addTo(cmd.Flags())
	return cmd
}

func serve(ctx context.Context, app *cli.App, flags *serveFlags, files []string) error {
	app.LogInfo()
	cfg, err := flags.engineConfig(app)
	if err != nil {
		return err
	}
	graphs, err := app.Graphs().LoadAll(ctx, files)
	if err == nil {
		err = refuseRivals(files, graphs)
	}
	if err != nil {
		return err
	}
	engine, err := ops.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer app.Close(engine)
	if flags.sealKey != "" {
		flags.http.sealer, err = openSealer(ctx, app, engine, flags.sealKey)
		if err != nil {
			return err
		}
		defer keepSealing(ctx, app, flags.http.sealer)()
	}
	if err := deployUnseen(ctx, app, engine, graphs); err != nil {
		return err
	}
	if flags.ackWait != 0 {
		if err := engine.SetAckWait(ctx, flags.ackWait); err != nil {
			return err
		}
	}
	return flags.runUntilStopped(ctx, app, engine)
}

func (f *serveFlags) engineConfig(app *cli.App) (ops.Config, error) {
	cfg, err := app.Config(streams.Create)
	switch {
	case err != nil:
		return cfg, err
	case f.listen != "" && cfg.Store.Dir == "":
		return cfg, refusal.WrongCall("--listen is the embedded server's address, " +
			"and --nats or a context (or their variables) name another server; give one of them")
	case f.listen != "" && !isAddress(f.listen):
		return cfg, refusal.WrongCall("--listen %q is not host:port, such as 127.0.0.1:4222", f.listen)
	case f.ackWait != 0 && f.ackWait < minAckWait:
		return cfg, refusal.WrongCall("--ack-wait must be at least %v", minAckWait)
	}
	cfg.Store.Listen, cfg.Store.AckWait, cfg.OIDC = f.listen, f.ackWait, f.http.oidc
	cfg.WebhookHosts, cfg.AllowCommands = f.webhookHosts, f.allowCommands
	embedded := cfg.Store.Dir != ""
	if err := f.callbacks.check(app, embedded); err != nil {
		return cfg, err
	}
	err = f.http.prepare(cfg.Store.Logger)
	cfg.Callbacks = f.callbacks.config(f.http, embedded)
	return cfg, err
}

func isAddress(text string) bool {
	_, port, err := net.SplitHostPort(text)
	_, badPort := strconv.ParseUint(port, 10, 16)
	return err == nil && (badPort == nil || port == "")
}

func deployUnseen(ctx context.Context, app *cli.App, engine *ops.Engine, graphs []*graph.Graph) error {
	superseded, err := engine.DeployUnseen(ctx, ops.DeployUnseenRequest{Caller: app.Caller(), Graphs: graphs})
	for _, g := range superseded {
		app.Warnf("another definition of %q was deployed since the store first saw this file's, and stays current; "+
			"engine deploy rolls back", g.Name)
	}
	return err
}

func (f *serveFlags) runUntilStopped(ctx context.Context, app *cli.App, engine *ops.Engine) error {
	server, err := mesh.Start(ctx, engine, mesh.Config{Release: cli.Version()})
	if err != nil {
		return err
	}
	var ready readyLine
	ready.NATS, ready.Token = engine.Address()
	stopHTTP := f.http.start(ctx, engine, &ready)
	defer stopHTTP()
	err = app.PrintLine(ready)
	if err == nil {
		err = engine.AwaitLoss(ctx)
	}
	app.Logger().Info("draining", zap.Int("threads", engine.ActiveThreads()))
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.drain)
	defer cancel()
	if server.Stop(draining) != nil {
		app.Warnf("tasks were still running after --drain %v; the next fold service runs them again", f.drain)
	}
	return err
}
