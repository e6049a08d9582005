package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestAWebhookIsSentAfterARestartAndOnlyWhereItIsAllowed(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a host that is not allowed has had a request")
	}))
	defer elsewhere.Close()
	var tries atomic.Int32
	var delivered atomic.Value
	allowed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case tries.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			body, _ := io.ReadAll(r.Body)
			delivered.Store(string(body))
		}
	}))
	defer allowed.Close()

	s := newSite(t)
	flag := "--webhook-allow=" + allowed.Listener.Addr().String()
	first := s.serveHTTP(flag)
	run := func(status int, webhook string, delay int) {
		t.Helper()
		first.request(status, http.MethodPost, "/runs", fmt.Sprintf(`{"assistant_id":"count","input":{},"stream_mode":"updates",
			"metadata":{"order":7},"webhook":%q,"after_seconds":%d}`, webhook, delay))
	}
	for _, refused := range []string{elsewhere.URL, "/hook", strings.Replace(allowed.URL, "//", "//ann:pass@", 1)} {
		run(http.StatusUnprocessableEntity, refused, 0)
	}
	run(http.StatusOK, allowed.URL+"/moved", 1)
	run(http.StatusOK, allowed.URL+"/hook", 1)
	first.kill()

	s.serveHTTP(flag)
	natstest.Eventually(t, "the webhook is delivered", func() bool { return delivered.Load() != nil })
	for _, part := range []string{`"metadata":{"order":7}`, `"status":"success"`, `"values":{"log":["first","second"]`} {
		if body := delivered.Load().(string); !strings.Contains(body, part) {
			t.Errorf("the body %s lacks %s", body, part)
		}
	}
	natstest.Eventually(t, "the redirected one is set aside", func() bool {
		return strings.Contains(s.engine("rejected").stdout, "answered 307")
	})
}
