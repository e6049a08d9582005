package foldgraph

import (
	"context"
	"net/http"

	"github.com/foldgraph/foldgraph/internal/httpapi"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// HTTPConfig says who may call the HTTP API.
type HTTPConfig struct {
	// Token is what clients send, as x-api-key or as a bearer token. It is required.
	Token string
	// Hosts are the names that the Host header may hold, besides localhost and IP
	// addresses. "*" is any.
	Hosts []string
	// Origins are the sites whose pages may call, such as "https://app.example.com".
	// "*" is any.
	Origins []string
	// MaxBody bounds a request's body, in bytes. The default is 17 MiB.
	MaxBody int64
}

// Handler returns the HTTP API of engine serve --http, which LangGraph's client
// speaks. Its assistants are the deployed graphs: give yours to [Engine.Serve].
// Since runs outlive their requests, Handler makes the engine a fold service if
// it is not one yet. The context bounds only that start.
//
// Give your server no WriteTimeout, which would cut streams. [Engine.Close] aborts
// them, so call it before the server's Shutdown, which waits for them.
func (e *Engine) Handler(ctx context.Context, config HTTPConfig) (http.Handler, error) {
	if config.Token == "" {
		return nil, refusal.WrongCall("the HTTP API needs a Token; crypto/rand.Text makes one")
	}
	policy := guard.Policy{Hosts: config.Hosts, Origins: config.Origins, MaxBody: config.MaxBody}
	if err := policy.Check(); err != nil {
		return nil, refusal.WrongCall("%w", err)
	}
	if err := e.Serve(ctx); err != nil {
		return nil, err
	}
	api := httpapi.New(e.ops, config.Token)
	context.AfterFunc(e.life, api.Close)
	return policy.Screen(api), nil
}
