package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// FuzzBodies wants every body answered in JSON, and none blamed on the server.
func FuzzBodies(f *testing.F) {
	seeds := [][2]string{
		{"POST /assistants/search", `{"name":"co","limit":1,"select":["name"]}`},
		{"POST /threads", `{"thread_id":"x","metadata":{"a":[1e3]},"if_exists":"do_nothing"}`},
		{"POST /threads/search", `{"ids":["t"],"values":{"draft":"v1"},"offset":0}`},
		{"POST /threads/t/state", `{"values":[["draft","v2"]],"as_node":"approve","checkpoint_id":"0"}`},
		{"POST /threads/t/state/checkpoint", `{"checkpoint":{"checkpoint_ns":"a:b|c","checkpoint_id":"0"},"subgraphs":true}`},
		{"POST /threads/t/history", `{"before":{"configurable":{"checkpoint_id":"1"}},"metadata":{"step":0}}`},
		{"POST /threads/t/runs", `{"assistant_id":"ask","command":{"resume":null,"update":{"draft":"x"}},"multitask_strategy":"rollback"}`},
		{"POST /threads/t/signal", `{"name":"go","value":1}`},
		{"POST /runs", `{"assistant_id":"count","input":{"n":1},"config":{"configurable":{"user":"a"}},"stream_mode":"updates"}`},
		{"PUT /store/items", `{"namespace":["a"],"key":"k","value":{"t":"x"},"index":["t"],"ttl":1.5}`},
		{"DELETE /store/items", `{"namespace":["a"],"key":"k"}`},
		{"POST /store/items/search", `{"namespace_prefix":["a"],"query":"x","filter":{"n":{"$gt":1}}}`},
		{"POST /store/namespaces", `{"prefix":["a"],"max_depth":1}`},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), seed[1])
	}
	server := newFixture(f)
	server.ok("POST "+server.thread("t")+"/runs/wait", `{"assistant_id":"ask","input":{}}`)
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		method, path, _ := strings.Cut(seeds[int(route)%len(seeds)][0], " ")
		request, response := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("X-Api-Key", testToken)
		server.api.ServeHTTP(response, request)
		answer := response.Body.Bytes()
		ours := response.Code >= http.StatusInternalServerError || response.Code == http.StatusConflict && strings.Contains(string(answer), `"code":"outcome_unknown"`)
		if ours || response.Code != http.StatusNoContent && !json.Valid(answer) {
			t.Errorf("%s %s: %d %s", method, path, response.Code, answer)
		}
	})
}
