package nodes_test

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/script"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func httpNode(endpoint graph.HTTP) *graph.Node {
	endpoint.Method = cmp.Or(endpoint.Method, http.MethodPost)
	return &graph.Node{Kind: graph.HTTPNode, HTTP: &endpoint}
}

func TestHTTPRequest(t *testing.T) {
	t.Setenv("API_URL", serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		parts := []string{r.Method, r.RequestURI, r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body)}
		got := strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
		fmt.Fprintf(w, `{"got": "%x"}`, got) // in hex, since an echo of the token would be masked
	})+"/")
	t.Setenv("API_TOKEN", "a+b&c\n")
	text := httpNode(graph.HTTP{URL: "${API_URL}", Headers: map[string]string{"content-type": "text/plain"}})
	text.Request, text.Key = compile(t, script.Request, `"hello"`), compile(t, script.Request, `7`)
	for want, node := range map[string]*graph.Node{
		`POST /pay task-1 Bearer a+b&c application/json {"n":1}`: httpNode(graph.HTTP{
			URL: "${API_URL}/pay", Headers: map[string]string{"Authorization": "Bearer ${API_TOKEN}"},
		}),
		`GET /pay?token=a%2Bb%26c task-1`: httpNode(graph.HTTP{Method: "GET", URL: "${API_URL}/pay?token=${API_TOKEN}"}),
		`POST / 7 text/plain hello`:       text,
		`GET /%E8%AE%A2%20x/..%2Fa%3Fb%23c/1?q=%24%7BAPI_TOKEN%7D%20%26%7Bid%7D task-1`: httpNode(graph.HTTP{
			Method: "GET", URL: "${API_URL}/订 x/{id}/{n}?q={q}",
			Params: compile(t, script.Request, `{"id": "../a?b#c", "n": state["n"], "q": "${API_TOKEN} &{id}"}`),
		}),
	} {
		if write := run(t, node); write.Update["got"] != fmt.Sprintf("%x", want) {
			t.Errorf("got %s, want %s in hex", encode(t, write), want)
		}
	}
}

func TestHTTPParamsCannotLeaveTheirPlace(t *testing.T) {
	base := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it called %s", r.RequestURI) })
	for _, c := range []struct {
		path, params string
		code         events.Code
		part         string
	}{
		{"/a/{id}/b", `{"id": ".."}`, events.BadValue, "another path"},
		{"/a/{id}", `{"id": "."}`, events.BadValue, "another path"},
		{"/a/{id}?x", `{"id": ""}`, events.BadValue, "another path"},
		{"/a/{id}{id}/b", `{"id": "."}`, events.BadValue, "another path"},
		{"{id}/b", `{"id": ""}`, events.NodeError, "host"},
		{"/{id}", `{}`, events.BadValue, "nothing for {id}"},
		{"/{id}", `{"id": None}`, events.BadValue, "null"},
		{"/{id}", `"id"`, events.BadValue, "must return a dict"},
	} {
		wantFailure(t, run(t, httpNode(graph.HTTP{URL: base + c.path, Params: compile(t, script.Request, c.params)})), c.code, c.part)
	}
}

func TestHTTPStatuses(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		if after := r.Header.Get("After"); after != "" {
			w.Header().Set("Retry-After", after)
		}
		w.WriteHeader(status)
		fmt.Fprint(w, `{"why": "because"}`)
	})
	for status, retry := range map[int]bool{400: false, 402: false, 404: false, 409: false, 408: true, 425: true, 429: true, 500: true, 503: true} {
		failure := wantFailure(t, run(t, httpNode(graph.HTTP{URL: fmt.Sprint(base, "/", status)})), events.NodeError, "because")
		if failure.Status != status || encode(t, failure.Body) != `{"why":"because"}` || retried(failure) != retry {
			t.Errorf("%d: %s", status, encode(t, failure))
		}
		delayed := httpNode(graph.HTTP{URL: fmt.Sprint(base, "/", status), Headers: map[string]string{"After": "3"}})
		failure = wantFailure(t, run(t, delayed), events.NodeError, "because")
		if !retried(failure) || failure.RetryAfterMS != 3000 {
			t.Errorf("%d with Retry-After: %s", status, encode(t, failure))
		}
	}
	wantUpdate(t, run(t, httpNode(graph.HTTP{URL: base + "/404", Accept: []int{404}})), `{"why":"because"}`)
	wantUpdate(t, run(t, httpNode(graph.HTTP{URL: base + "/204"})), `{}`)

	for after, want := range map[string]time.Duration{
		time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): time.Hour, "1e30": 24 * time.Hour, "-5": 0, "soon": 0,
	} {
		failure := wantFailure(t, run(t, httpNode(graph.HTTP{URL: base + "/503", Headers: map[string]string{"After": after}})), events.NodeError, "503")
		if got := time.Duration(failure.RetryAfterMS) * time.Millisecond; got.Round(10*time.Minute) != want {
			t.Errorf("Retry-After %s gave %v", after, got)
		}
	}
}

func TestHTTPReplies(t *testing.T) {
	reply := func(status int, contentType, body, response string) *events.Write {
		node := httpNode(graph.HTTP{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})})
		node.Response = compile(t, script.Response, response)
		return run(t, node)
	}
	const keep = `{"r": reply}`
	huge := strings.Repeat("x", events.MaxValueBytes+1)
	wantUpdate(t, reply(200, "text/plain", "\uFEFF{\"n\": 9007199254740993}\r\n", ""), `{"n":9007199254740993}`)
	wantUpdate(t, reply(200, "text/plain", "OK", keep), `{"r":"OK"}`)
	wantUpdate(t, reply(200, "application/json", "", keep), `{"r":null}`)
	wantUpdate(t, reply(200, "application/json", "\xff", "None"), `{}`)
	wantFailure(t, reply(200, "text/plain", "OK", ""), events.BadValue, "response: None")
	wantFailure(t, reply(200, "application/json", `{"cut`, keep), events.BadValue, "not valid JSON")
	if failure := wantFailure(t, reply(200, "application/json", `{"a" 1}`, keep), events.BadValue, "not valid JSON"); strings.Contains(failure.Message, "jsontext") {
		t.Errorf("the decoder's own words show: %s", failure.Message)
	}
	wantFailure(t, reply(200, "image/png", "\xff", keep), events.BadValue, "is not UTF-8 text")
	wantFailure(t, reply(200, "text/plain", "caf\xe9", keep), events.BadValue, "names no other charset")
	wantFailure(t, reply(200, "application/json", "[1]", ""), events.BadValue, "must be a JSON object")
	wantFailure(t, reply(200, "text/plain", huge, keep), events.TooLarge, "16 MiB")
	if failure := wantFailure(t, reply(502, "text/html", "\xff"+huge, ""), events.NodeError, "502 Bad Gateway"); len(encode(t, failure)) > 100<<10 {
		t.Error("the failure keeps the whole of a huge page")
	}
}

func TestHTTPTimeout(t *testing.T) {
	node := httpNode(graph.HTTP{Method: "GET", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})})
	node.Timeout = 50 * time.Millisecond
	wantFailure(t, run(t, node), events.Timeout, "50ms")
}

func TestHTTPRefusalStandsIfItsBodyStalls(t *testing.T) {
	t.Parallel()
	node := httpNode(graph.HTTP{Method: "GET", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusPaymentRequired)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})})
	node.Timeout = 3 * time.Second
	wantFailure(t, run(t, node), events.NodeError, "402")
}

func TestHTTPSendsARequestOnceInOneAttempt(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		t.Run(method, func(t *testing.T) { sendOnKeptConnectionsThatClose(t, method) })
	}
}

func sendOnKeptConnectionsThatClose(t *testing.T, method string) {
	const connections = 10
	var dropped atomic.Int64
	var arrived, running sync.WaitGroup
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/drop" {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		arrived.Done()
		arrived.Wait()
	})
	arrived.Add(connections)
	for range connections {
		running.Go(func() { wantUpdate(t, run(t, httpNode(graph.HTTP{URL: url})), `{}`) })
	}
	running.Wait()
	wantFailure(t, run(t, httpNode(graph.HTTP{Method: method, URL: url + "/drop"})), events.NodeError, "connection closed")
	if dropped.Load() != 1 {
		t.Errorf("it was sent %d times", dropped.Load())
	}
}

func TestHTTPRedirects(t *testing.T) {
	var strayed atomic.Bool
	other := serve(t, func(http.ResponseWriter, *http.Request) { strayed.Store(true) })
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/here", http.StatusTemporaryRedirect)
		case "/as-get":
			http.Redirect(w, r, "/here", http.StatusFound)
		case "/away":
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusTemporaryRedirect)
		default:
			_, _ = io.Copy(w, r.Body)
		}
	})
	wantUpdate(t, run(t, httpNode(graph.HTTP{URL: base + "/moved"})), `{"n":1}`)
	for _, path := range []string{"/as-get", "/away", "/loop"} {
		wantFailure(t, run(t, httpNode(graph.HTTP{URL: base + path})), events.NodeError, "put the final address in url")
	}
	if strayed.Load() {
		t.Error("the request went to another host")
	}
}

func TestHTTPFailuresHoldNoSecret(t *testing.T) {
	const secret = "hush+hush"
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ok" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{%q: [%q, %q]}`, r.Header.Get("Authorization"), r.RequestURI, r.Host)
	})
	hangsUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed := httptest.NewServer(nil)
	closed.Close()

	t.Setenv("API_TOKEN", secret)
	node := httpNode(graph.HTTP{URL: "${API_URL}?k=${API_TOKEN}", Headers: map[string]string{"Authorization": "Bearer ${API_TOKEN}"}})
	node.Response = compile(t, script.Response, `fail(reply)`)
	for address, part := range map[string]string{
		echo: "Bearer ${API_TOKEN}", echo + "/ok": "Bearer ${API_TOKEN}", hangsUp: "closed", untrusted.URL: "certificate", closed.URL: "refused",
		"hush": "not a URL", echo + "hush": "not a URL",
	} {
		t.Setenv("API_URL", address)
		stored := encode(t, wantFailure(t, run(t, node), events.NodeError, part))
		if strings.Contains(stored, "hush") || strings.Contains(stored, "127.0.0.1") {
			t.Errorf("the failure gives a variable away: %s", stored)
		}
	}
	t.Setenv("API_TOKEN", "hush\nhush")
	wantFailure(t, run(t, node), events.NodeError, "header Authorization holds a line break")
	wantFailure(t, run(t, httpNode(graph.HTTP{URL: echo + "/${FOLDGRAPH_TEST_UNSET}"})), events.NodeError, "FOLDGRAPH_TEST_UNSET is not set")
}
