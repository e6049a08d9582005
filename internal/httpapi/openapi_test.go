package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDescriptionIsValidAndHasEveryRoute(t *testing.T) {
	doc, err := description()
	must(t, err)
	must(t, doc.Validate(t.Context()))
	served, described := map[string]bool{callbackRoute: true}, map[string]bool{}
	for _, e := range new(API).endpoints() {
		served[e.pattern] = e.public
	}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			described[method+" "+path] = operation.Security != nil
		}
	}
	if diff := cmp.Diff(served, described); diff != "" {
		t.Errorf("routes, and whether they are public (-served +described):\n%s", diff)
	}
}

func TestEveryRouteButThePublicOnesNeedsTheToken(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, e := range f.api.endpoints() {
		response := f.send(t.Context(), e.pattern, "", "X-Api-Key", "wrong")
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if want := map[bool]int{true: http.StatusOK, false: http.StatusUnauthorized}[e.public]; response.StatusCode != want {
			t.Errorf("%s: got %d, want %d", e.pattern, response.StatusCode, want)
		}
		if e.pattern == "GET /openapi.yaml" && string(body) != openAPI {
			t.Error("the served description is not openapi.yaml")
		}
	}
}

// checkDescribed fails the test if a response's status or body is not as described.
func (f *fixture) checkDescribed(response *http.Response, body []byte) {
	f.t.Helper()
	doc, err := description()
	must(f.t, err)
	request := response.Request
	for _, r := range f.api.routes {
		if r.method != request.Method || !r.matches(strings.Split(request.URL.EscapedPath(), "/")) {
			continue
		}
		responses := doc.Paths.Value(r.path).GetOperation(r.method).Responses
		described := responses.Status(response.StatusCode)
		if response.StatusCode >= http.StatusBadRequest {
			described = responses.Default()
		}
		if described == nil {
			f.t.Fatalf("%s %s: the status %d is not described", r.method, r.path, response.StatusCode)
		} else if media := described.Value.Content.Get("application/json"); media != nil {
			var value any
			must(f.t, json.Unmarshal(body, &value))
			if err := media.Schema.Value.VisitJSON(value); err != nil {
				f.t.Errorf("%s %s: %v", r.method, r.path, err)
			}
		}
	}
}
