package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/memory"
)

func foundKeys(out *exited) (keys []string) {
	for _, item := range decode[[]memory.Item](out.ok()) {
		keys = append(keys, item.Key)
	}
	return keys
}

func TestMemoryCommands(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	site.engine("memory", "put", "users/alice", "prefs", `{"tone": "short", "n": 9007199254740993}`, "--actor", "ops", "--ttl", "30d").ok()
	item := decode[memory.Item](site.engine("memory", "get", `["users", "alice"]`, "prefs").ok())
	wantJSON(t, []any{item.Value, item.Revision, item.Writer, item.ExpiresAt > item.UpdatedAt}, `[{"tone": "short", "n": 9007199254740993}, 1, {"actor": "ops"}, true]`)
	site.engine("memory", "put", "users/alice", "prefs", "null", "--if-revision", "0").exits(1, "revision")

	notes := "\uFEFF" + `{"key": "oil", "value": {"day": 1}, "text": "Oil stocks fell"}` + "\r\n" + `{"key": "gas", "value": {"day": 2}, "text": "天然气价格上涨"}`
	site.withStdin(notes+"\n{").engine("memory", "load", "-", "--ns", "notes").exits(2, "line 3")
	wantJSON(t, decode[any](site.engine("memory", "load", site.write("notes.jsonl", notes), "--ns", "notes").ok()), `{"stored": 2}`)
	wantJSON(t, foundKeys(site.engine("memory", "search", "", "价格").exits(0, "keywords")), `["gas"]`)
	wantJSON(t, foundKeys(site.engine("memory", "search", "notes", "--filter", `{"day": {"$lt": 2}}`)), `["oil"]`)
	wantJSON(t, decode[any](site.engine("memory", "search", "note").ok()), `[]`)
	wantJSON(t, decode[any](site.engine("memory", "namespaces").ok()), `[["notes"], ["users", "alice"]]`)

	graph := site.write("recall.yaml", `{name: recall, state: {tone: {}}, nodes: {a: {script: '{"tone": memory.get("users/alice", "prefs")["tone"]}'}}, edges: [{from: START, to: a}]}`)
	wantJSON(t, site.engine("run", graph).is(events.Done).Values, `{"tone": "short"}`)

	wantJSON(t, decode[map[string]any](site.engine("memory", "delete", "users/alice", "prefs").ok())["deleted"], `true`)
	site.engine("memory", "get", "users/alice", "prefs").exits(1)
	revisions := decode[[]memory.Item](site.engine("memory", "history", "users/alice", "prefs").ok())
	wantJSON(t, []any{len(revisions), revisions[0].Deleted}, `[2, true]`)
}

func TestMemoryRanksByEmbeddings(t *testing.T) {
	t.Parallel()
	embedder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		vector := "[0, 1]"
		if strings.Contains(string(body), "oil") || strings.Contains(string(body), "petroleum") {
			vector = "[1, 0]"
		}
		if r.Header.Get("Authorization") != "Bearer test-key" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"data": [{"index": 0, "embedding": %s}]}`, vector)
	}))
	defer embedder.Close()
	plain := newSite(t)
	site := plain.withEnv("FOLDGRAPH_EMBED_URL="+embedder.URL, "FOLDGRAPH_EMBED_MODEL=toy", "FOLDGRAPH_EMBED_KEY=test-key")
	site.engine("memory", "put", "notes", "a", `"tea"`).ok()
	site.engine("memory", "put", "notes", "b", `"oil"`).ok()
	plain.engine("memory", "put", "notes", "c", `1`, "--vector", "[1, 1]", "--model", "toy").ok()
	wantJSON(t, foundKeys(site.engine("memory", "search", "notes", "petroleum")), `["b", "c", "a"]`)
	wantJSON(t, foundKeys(plain.engine("memory", "search", "notes", "--vector", "[0, 1]", "--model", "toy", "--limit", "2")), `["a", "c"]`)
	plain.engine("memory", "search", "notes", "tea", "--embed-url", embedder.URL, "--embed-model", "toy").exits(1, "401")
}
