package main

import (
	"net/http"

	"github.com/foldgraph/foldgraph/internal/inspector"
	"github.com/foldgraph/foldgraph/internal/service"
)

// mountInspector serves the page under /ui/, and prints a link to it.
func (f *httpFront) mountInspector(mux *http.ServeMux, stack *service.Stack, token string) {
	inspector.Mount(mux, inspector.Config{Source: stack.Store, Service: stack.Service, Actor: f.app.Caller().Actor, Token: token})
	link := inspector.Link(f.server.URL, token)
	if f.token != "" {
		link = f.server.URL + "/ui/" // the operator's own secret stays out of the logs, and the page asks for it
	}
	f.app.Notef("The inspector is at %s", link)
}
