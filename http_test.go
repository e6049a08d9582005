package foldgraph_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph"
)

func TestHandlerRunsGoGraphsUnderAPrefix(t *testing.T) {
	ctx, engine := open(t)
	is(t, errorOf(engine.Handler(ctx, foldgraph.HTTPConfig{})), foldgraph.ErrWrongCall, "Token")
	api := must(engine.Handler(ctx, foldgraph.HTTPConfig{Token: "secret"}))
	type greeting struct {
		Text string `json:"text"`
	}
	b := foldgraph.New[greeting]("greet", foldgraph.CodeVersion("1"))
	b.Edge(foldgraph.Start, foldgraph.Node(b, "hello", plain(func(in greeting) greeting { return greeting{"hello " + in.Text} })))
	check(engine.Serve(ctx, must(b.Build())))
	server := httptest.NewServer(http.StripPrefix("/api", api))
	defer server.Close()

	for token, want := range map[string]string{"secret": `{"text":"hello ann"}`, "wrong": `"code":"unauthorized"`} {
		body := strings.NewReader(`{"assistant_id":"greet","input":{"text":"ann"},"if_not_exists":"create"}`)
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/api/threads/a%2Fb/runs/wait", body))
		request.Header.Set("X-Api-Key", token)
		response, err := server.Client().Do(request)
		check(err)
		if got := string(must(io.ReadAll(response.Body))); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
		response.Body.Close()
	}
}
