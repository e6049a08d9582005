package nodes_test

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/nodes"
)

func TestRepliesAreReadAsDeclared(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"text/plain", "1.10", `"1.10"`},
		{"text/plain", "null", `"null"`},
		{"text/csv", `"a"`, `"\"a\""`},
		{"text/html", ` [1]`, `[1]`},
		{"text/plain", `[INFO] done`, `"[INFO] done"`},
		{"application/problem+json", "7", `7`},
		{"application/x-ndjson", "{}\n{}\n", `"{}\n{}\n"`},
		{"text/plain; charset=ISO-8859-1", "Jos\xe9", `"José"`},
		{"application/json; charset=latin1", "[\"Jos\xe9\"]", `["José"]`},
		{"text/plain; charset=Shift_JIS", "\x93\xfa\x96\x7b", `"日本"`},
		{"application/xml", "<?xml version='1.0' encoding='latin1'?><a>\xe9</a>", `"<?xml version='1.0' encoding='latin1'?><a>é</a>"`},
		{"text/xml; charset=koi8-r", "<?xml encoding='latin1'?>\xe9", `"<?xml encoding='latin1'?>И"`},
		{"application/json", "\xff\xfe[\x001\x00]\x00", `[1]`},
		{"text/plain", "\xef\xbb\xbfok", `"ok"`},
		{"text/plain; charset=UTF-16", "\xfe\xff\x00o\x00k", `"ok"`},
	} {
		node := httpNode(graph.HTTP{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			fmt.Fprint(w, c.body)
		})})
		node.Response = compile(t, script.Response, `{"r": reply}`)
		wantUpdate(t, run(t, node), `{"r":`+c.want+`}`)
	}
}

func TestCompressedRepliesAreRead(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		coding, _, _ := strings.Cut(r.Header.Get("Accept-Encoding"), ",")
		w.Header().Set("Content-Encoding", coding)
		var body io.WriteCloser = gzip.NewWriter(w)
		if coding == "deflate" {
			body = zlib.NewWriter(w)
		}
		fmt.Fprintf(body, `{"coding": %q}`, coding)
		body.Close()
	})
	for asked, want := range map[string]string{"gzip": "gzip", "deflate, gzip;q=0.5": "deflate", "br, gzip": "gzip"} {
		node := httpNode(graph.HTTP{URL: base, Headers: map[string]string{"Accept-Encoding": asked}})
		wantUpdate(t, run(t, node), `{"coding":"`+want+`"}`)
	}
}

func TestRequestsAreSentAsDeclared(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
			fmt.Fprintf(w, "got %+q", r.FormValue("a"))
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "got %+q", body)
	})
	send := func(method, contentType, request string) *events.Write {
		node := httpNode(graph.HTTP{Method: method, URL: base, Headers: map[string]string{"Content-Type": contentType}})
		node.Request, node.Response = compile(t, script.Request, request), compile(t, script.Response, `{"r": reply}`)
		return run(t, node)
	}
	for _, c := range []struct{ method, contentType, request, want string }{
		{"DELETE", "", "", ""},
		{"OPTIONS", "", "", ""},
		{"DELETE", "", `{"id": 1}`, `{"id":1}`},
		{"PUT", "", "", `{"n":1}`},
		{"POST", form, `{"a": "x&y é", "b": [1, True], "c": None, "d": {"e": [{"f": 1.5}]}}`, "a=x%26y+%C3%A9&b=1&b=true&d%5Be%5D%5B0%5D%5Bf%5D=1.5"},
		{"POST", form, `"a=1"`, "a=1"},
		{"POST", form + "; charset=iso-8859-1", `{"a": "é"}`, "a=%E9"},
		{"POST", "multipart/form-data", `{"a": "é\n"}`, "é\n"},
		{"POST", "text/plain; charset=iso-8859-1", `"é"`, "\xe9"},
		{"POST", "application/x-ndjson", `"{}\n"`, "{}\n"},
	} {
		if write := send(c.method, c.contentType, c.request); write.Update["r"] != fmt.Sprintf("got %+q", c.want) {
			t.Errorf("%v: %s", c, encode(t, write))
		}
	}
	wantFailure(t, send("POST", form, `[1]`), events.BadValue, "a dict or a string")
	wantFailure(t, send("POST", "text/xml", ""), events.BadValue, "must be a string")
	wantFailure(t, send("POST", "text/plain; charset=iso-8859-1", `"日"`), events.BadValue, "charset iso-8859-1 lacks")
	wantFailure(t, send("POST", "text/plain; charset=morse", `"a"`), events.NodeError, "unknown charset")
}

func TestConflictOnARepeatedKeyIsRetried(t *testing.T) {
	var conflicts atomic.Int64
	node := httpNode(graph.HTTP{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if conflicts.Add(-1) >= 0 {
			w.WriteHeader(http.StatusConflict)
		}
		_, _ = io.Copy(w, r.Body)
	})})
	attempt := func(number int, restarted bool, refusals int64) *events.Write {
		conflicts.Store(refusals)
		call := attemptOf(node)
		call.Task.Attempt, call.Restarted = number, restarted
		return new(nodes.Runner).Run(t.Context(), call)
	}
	if retried(wantFailure(t, attempt(1, false, 1), events.NodeError, "409")) {
		t.Error("a conflict on a new key is retried")
	}
	if !retried(wantFailure(t, attempt(2, false, 1), events.NodeError, "409")) {
		t.Error("a conflict in a second attempt is not retried")
	}
	wantUpdate(t, attempt(1, true, 2), `{"n":1}`)

	node.Key = compile(t, script.Request, `"order-7"`)
	if !retried(wantFailure(t, attempt(1, false, 1), events.NodeError, "409")) {
		t.Error("a conflict on a key that outlives its task is not retried")
	}
	node.Timeout = time.Second
	if write := attempt(1, true, 1000); write.Error == nil || !retried(*write.Error) {
		t.Errorf("a conflict that lasts gave %s", encode(t, write))
	}
}
