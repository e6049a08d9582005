package guard

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/ops"
)

var drain = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	_, err := io.Copy(io.Discard, r.Body)
	if tooLarge, found := errors.AsType[*http.MaxBytesError](err); found {
		TooLarge(w, tooLarge.Limit)
	}
})

// try calls the handler in memory, and returns the error's code, if any.
func try(h http.Handler, r *http.Request, headers ...string) (*httptest.ResponseRecorder, string) {
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	var failure struct{ Code string }
	_ = json.Unmarshal(w.Body.Bytes(), &failure) // a success has no body
	return w, failure.Code
}

func local(method string, body io.Reader) *http.Request {
	return httptest.NewRequest(method, "http://localhost:2024/", body)
}

func TestToken(t *testing.T) {
	for _, test := range []struct{ token, header, value, want string }{
		{"secret", "X-Api-Key", "secret", ""},
		{"secret", "Authorization", "bearer secret", ""},
		{"secret", "X-Api-Key", "secre", "unauthorized"},
		{"secret", "Authorization", "Basic secret", "unauthorized"},
		{"secret", "Cookie", "secret", "unauthorized"},
		{"", "X-Api-Key", "", "unauthorized"},
	} {
		if _, code := try(RequireToken(new(ops.Engine), []string{test.token}, drain), local(http.MethodGet, nil), test.header, test.value); code != test.want {
			t.Errorf("%v: got %q", test, code)
		}
	}
}

func TestProbesAnswerOnAnyHost(t *testing.T) {
	for line, want := range map[string]string{
		"GET /healthz": "", "HEAD /healthz": "", "GET /readyz?verbose": "",
		"POST /healthz": "forbidden_host", "GET /healthz/../threads/t": "forbidden_host", "GET /threads/healthz": "forbidden_host",
	} {
		method, path, _ := strings.Cut(line, " ")
		if _, code := try(Policy{}.Screen(drain), httptest.NewRequest(method, "http://engine.example"+path, nil)); code != want {
			t.Errorf("%s: got %q, want %q", line, code, want)
		}
	}
}

func TestHost(t *testing.T) {
	screened := Policy{Hosts: []string{"API.example:443"}}.Screen(drain)
	for host, want := range map[string]string{
		"localhost:1": "", "127.0.0.1": "", "[::1]:80": "", "api.example.:8443": "",
		"other.example": "forbidden_host", "localhost.example": "forbidden_host", "127.0.0.1.example": "forbidden_host", "": "forbidden_host",
	} {
		r := local(http.MethodGet, nil)
		r.Host = host
		if _, code := try(screened, r); code != want {
			t.Errorf("%q: got %q, want %q", host, code, want)
		}
	}
}

func TestOrigin(t *testing.T) {
	screened := Policy{Origins: []string{"https://App.example:443/"}}.Screen(RequireToken(new(ops.Engine), []string{"secret"}, drain))
	for origin, want := range map[string]string{
		"": "", "http://localhost:2024": "", "https://app.example": "",
		"http://localhost:3000": "forbidden_origin", "http://app.example": "forbidden_origin", "null": "forbidden_origin",
	} {
		if _, code := try(screened, local(http.MethodPost, nil), "Origin", origin, "X-Api-Key", "secret"); code != want {
			t.Errorf("%q: got %q, want %q", origin, code, want)
		}
	}
	w, _ := try(screened, local(http.MethodOptions, nil),
		"Origin", "https://app.example", "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "x-api-key")
	if h := w.Header(); w.Code != http.StatusNoContent || h.Get("Access-Control-Allow-Origin") != "https://app.example" ||
		h.Get("Access-Control-Allow-Headers") != "x-api-key" || !strings.Contains(h.Get("Access-Control-Expose-Headers"), "Content-Location, Location") {
		t.Errorf("a preflight, which has no token, got %d %v", w.Code, h)
	}
}

func TestBodyLimit(t *testing.T) {
	screened := Policy{MaxBody: 4}.Screen(drain)
	for body, want := range map[string]string{"1234": "", "12345": "too_large"} {
		for _, reader := range []io.Reader{strings.NewReader(body), io.MultiReader(strings.NewReader(body))} { // with and without a length
			if _, code := try(screened, local(http.MethodPost, reader)); code != want {
				t.Errorf("%q: got %q, want %q", body, code, want)
			}
		}
	}
}

func TestWrongSettings(t *testing.T) {
	for word, c := range map[string]Config{
		"PORT":       {Addr: "localhost"},
		"70000":      {Addr: ":70000"},
		"--http-key": {Addr: "0", CertFile: "cert.pem"},
		"origin":     {Addr: "0", Policy: Policy{Origins: []string{"app.example"}}},
		"host":       {Addr: "0", Policy: Policy{Hosts: []string{"https://api.example"}}},
	} {
		if err := c.Check(); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
