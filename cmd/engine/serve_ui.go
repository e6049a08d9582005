package main

import (
	"net/http"

	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/inspector"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// mountInspector serves the page under /ui/, and returns a link that opens it. A link ends up
// in chats and browsers' histories, so it has a new token, and not that of the API or of NATS.
func (f *httpFront) mountInspector(mux *http.ServeMux, engine *ops.Engine, apiToken string) string {
	token := guard.NewToken()
	config := inspector.Config{Engine: engine, Token: token, APIToken: apiToken}
	inspector.Mount(mux, config)
	f.app.Notef(`The inspector is at %s/ui/. Open it by the "inspector" link on standard output.`, f.server.URL)
	return inspector.Link(f.server.URL, token)
}
