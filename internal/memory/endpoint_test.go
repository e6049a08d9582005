package memory

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

const testKey = "sk-test-not-a-real-key"

// standIn is a local embeddings API. It embeds a text as its length, and
// answers in reverse order. Its first requests go to the faults, one each.
func standIn(t *testing.T, config Endpoint, faults ...http.HandlerFunc) (*endpoint, *atomic.Int64) {
	requests := new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if n := int(requests.Add(1)); n <= len(faults) {
			faults[n-1](w, r)
			return
		}
		var request struct {
			Model string   `json:"model"`
			Input []string `json:"input"`
		}
		equal(t, events.Unmarshal(body, &request), nil)
		equal(t, []string{r.Method, r.URL.Path, r.Header.Get("Authorization"), request.Model},
			[]string{"POST", "/v1/embeddings", "Bearer " + testKey, "small"})
		var data []string
		for i, text := range slices.Backward(request.Input) {
			data = append(data, fmt.Sprintf(`{"object":"embedding","index":%d,"embedding":[%d,0.5]}`, i, len(text)))
		}
		fmt.Fprintf(w, `{"object":"list","data":[%s],"usage":{}}`, strings.Join(data, ","))
	}))
	t.Cleanup(server.Close)
	config.URL, config.Model, config.APIKey = server.URL+config.URL, "small", testKey+"\n"
	embedder, err := OpenAI(config)
	succeed(t, err)
	embedder.(*endpoint).backoff = time.Millisecond
	return embedder.(*endpoint), requests
}

func respond(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestEndpointBatches(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", maxInputBytes)
	for _, path := range []string{"", "/v1", "/v1/", "/v1/embeddings"} {
		e, requests := standIn(t, Endpoint{URL: path, BatchSize: 2})
		vectors, err := e.Embed(t.Context(), []string{"a", "bb", "ccc", long})
		succeed(t, err)
		equal(t, vectors, [][]float32{{1, 0.5}, {2, 0.5}, {3, 0.5}, {maxInputBytes, 0.5}})
		equal(t, requests.Load(), 3)
	}
}

func TestEndpointMeetsAStrictService(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct {
			Input []string `json:"input"`
		}
		equal(t, events.Unmarshal(body, &request), nil)
		if len(request.Input) > 10 || strings.Contains(string(body), "encoding_format") || slices.Contains(request.Input, "bad") {
			refusals.Add(1)
			user, password, _ := r.BasicAuth()
			http.Error(w, fmt.Sprint("refused: ", r.Header.Get("Authorization"), " ", user, " ", password, " ", r.RequestURI), http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"data":[{"embedding":[%s]}]}`, strings.Join(request.Input, `]},{"embedding":[`))
	}))
	defer server.Close()
	e, err := OpenAI(Endpoint{URL: strings.Replace(server.URL, "//", "//ann:made-up-password@", 1) + "?key=made-up-key", Model: "small"})
	succeed(t, err)
	var texts []string
	var want [][]float32
	for i := range 250 {
		texts, want = append(texts, fmt.Sprint(i)), append(want, []float32{float32(i)})
	}
	vectors, err := e.Embed(t.Context(), texts)
	succeed(t, err)
	equal(t, vectors, want)
	equal(t, refusals.Load(), 4) // of 100, 50, 25 and 12

	_, err = e.Embed(t.Context(), append(texts, "bad"))
	failed(t, err, ErrWrongCall, "refused: Basic [key] ann [key] /v1/embeddings?key=[key]")
}

func TestEndpointRetries(t *testing.T) {
	t.Parallel()
	drop := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	e, requests := standIn(t, Endpoint{Attempts: 6},
		respond(429, "", "Retry-After-Ms", "80"), respond(408, ""), respond(409, ""), respond(503, ""), drop)
	start := time.Now()
	_, err := e.Embed(t.Context(), []string{"a"})
	succeed(t, err)
	equal(t, requests.Load(), 6)
	equal(t, time.Since(start) >= 80*time.Millisecond, true)

	date := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for value, want := range map[string]time.Duration{"120": 2 * time.Minute, date: time.Hour, "soon": 0, "-5": 0, "NaN": 0} {
		equal(t, retryAfter(http.Header{"Retry-After": {value}}).Round(time.Minute), want)
	}
}

func TestEndpointFailures(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for _, c := range []struct {
		fault   http.HandlerFunc
		timeout time.Duration
		kind    error
		words   string
	}{
		{respond(401, `{"error":{"message":"wrong key `+testKey+`"}}`), 0, ErrUnavailable, `status 401: "wrong key [key]"`},
		{respond(400, `too long`), 0, ErrWrongCall, `status 400: "too long"`},
		{respond(500, ``), 0, ErrUnavailable, "attempts: 3"},
		{respond(429, ``, "Retry-After", "3600"), 0, ErrUnavailable, "wait of 1h"},
		{respond(200, `<html>`), 0, ErrUnavailable, "not a list of embeddings"},
		{respond(200, `{"data":[]}`), 0, ErrUnavailable, "0 embeddings for 1"},
		{respond(200, `{"data":[{"index":4,"embedding":[1]}]}`), 0, ErrUnavailable, "index, 4"},
		{hang, 20 * time.Millisecond, ErrUnavailable, "attempts: 3"},
	} {
		e, _ := standIn(t, Endpoint{URL: "/v1?key=" + testKey, Timeout: c.timeout}, c.fault, c.fault, c.fault)
		m := open(t, store, e)
		_, err := m.Put(t.Context(), alice, "k", "text", PutOptions{})
		failed(t, err, c.kind, c.words)
		equal(t, strings.Contains(fmt.Sprint(err), testKey), false)
		equal(t, streamEnd(t, m), 0)
	}
}

func TestEndpointIsChecked(t *testing.T) {
	t.Parallel()
	for words, config := range map[string]Endpoint{
		"http or https URL": {URL: "localhost:8080", Model: "m"},
		"model's name":      {URL: "http://localhost"},
		"batch size":        {URL: "http://localhost", Model: "m", BatchSize: maxInputs + 1},
	} {
		_, err := OpenAI(config)
		failed(t, err, ErrWrongCall, words)
	}
}
