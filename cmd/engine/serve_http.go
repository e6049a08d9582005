package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/internal/cli"
	"github.com/foldgraph/foldgraph/internal/httpapi"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// httpFront is all that serve offers over HTTP, on one listener.
type httpFront struct {
	app    *cli.App
	flags  *pflag.FlagSet
	config guard.Config
	token  string
	oidc   ops.OIDCConfig
	server *guard.Server  // nil without --http
	sealer *ledger.Sealer // nil without --seal-key
}

func newHTTPFront(app *cli.App, flags *pflag.FlagSet) *httpFront {
	f := &httpFront{app: app, flags: flags}
	flags.StringVar(&f.config.Addr, "http", "",
		"serve the HTTP API and the inspector at this `ADDR`: a port on loopback, or host:port; "+
			"port 0 picks a free one")
	flags.StringVar(&f.token, "http-token", "",
		"the `TOKEN` that HTTP clients send (default $FOLDGRAPH_TOKEN, the embedded server's, or a new one)")
	flags.StringVar(&f.oidc.Issuer, "oidc-issuer", "",
		"also take the tokens of the OpenID Connect provider at this `URL`")
	flags.StringVar(&f.oidc.Audience, "oidc-audience", "", "the client `ID` that those tokens must be for")
	flags.StringVar(&f.oidc.GroupsClaim, "oidc-groups-claim", ops.DefaultGroupsClaim,
		"the `CLAIM` that lists a person's groups")
	flags.StringVar(&f.oidc.RoleClaim, "oidc-role-claim", "",
		"the `CLAIM` that may make a person an operator, auditor or admin (default none, and all are users)")
	f.config.AddFlags(flags)
	return f
}

// prepare binds the address, so that one that is taken stops serve before it deploys.
func (f *httpFront) prepare(logger *zap.Logger) (err error) {
	if f.config.Addr == "" {
		f.flags.Visit(func(flag *pflag.Flag) {
			if strings.HasPrefix(flag.Name, "http-") || strings.HasPrefix(flag.Name, "oidc-") {
				err = refusal.WrongCall("--%s needs --http ADDR", flag.Name)
			}
		})
		return err
	}
	if err := cmp.Or(f.config.Check(), f.checkOIDC()); err != nil {
		return refusal.WrongCall("%w", err)
	}
	// A secret from a file often ends in a newline.
	f.token = strings.TrimSpace(cmp.Or(f.token, os.Getenv("FOLDGRAPH_TOKEN")))
	f.config.Logger = logger
	f.server, err = guard.Listen(f.config)
	return err
}

func (f *httpFront) checkOIDC() (err error) {
	f.flags.Visit(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "oidc-") && (f.oidc.Issuer == "" || f.oidc.Audience == "") {
			err = errors.New("OIDC needs both --oidc-issuer URL and --oidc-audience ID")
		}
	})
	return err
}

// start fills in its part of the ready line. Call stop after the drain.
func (f *httpFront) start(ctx context.Context, engine *ops.Engine, ready *readyLine) (stop func()) {
	if f.server == nil {
		return func() {}
	}
	token := cmp.Or(f.token, ready.Token, guard.NewToken())
	ready.HTTP, ready.Token = f.server.URL, cmp.Or(ready.Token, token)

	api := httpapi.New(engine, token)
	context.AfterFunc(ctx, api.Drain)
	mux := http.NewServeMux()
	mux.Handle("/", api)
	ready.Inspector = f.mountInspector(mux, engine, token)
	mountMetrics(mux, engine, f.sealer, token)

	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := f.server.Serve(mux); err != nil {
			engine.Logger().Error("the HTTP server has stopped", zap.Error(err))
		}
	}()
	return func() {
		api.Close()
		f.server.Close()
		<-served
	}
}
