package nodes_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/script"
)

// echoRequest answers with all that it can tell of a request, as a debugging endpoint does.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	nested, _ := json.Marshal(r.Header)
	if r.Header.Get("Fail") != "" {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"headers": r.Header, "uri": r.RequestURI, "query": r.URL.Query(), "cookies": r.Cookies(),
		"user": user, "password": password, "nested": string(nested), r.Header.Get("Authorization"): true,
	})
}

func TestEchoedCredentialsAreMasked(t *testing.T) {
	const value = "hush+hush&hush=hush"
	base := serve(t, echoRequest)
	host := strings.TrimPrefix(base, "http://")
	login := base64.StdEncoding.EncodeToString([]byte("ann:" + value))
	for name, text := range map[string]string{
		"A": value, "BOT_TOKEN": value, "LOGIN": login, "BASIC": "Basic " + login, "JAR": "a=1; sid=hush0123456789hush",
		"WITH_USER": "http://ann:" + value + "@" + host, "WITH_QUERY": base + "/?api_key=hushhush", "WEBHOOK_URL": base + "/T1/hushhush",
	} {
		t.Setenv(name, text)
	}
	header := func(name, template string) graph.HTTP {
		return graph.HTTP{URL: base, Headers: map[string]string{name: template}}
	}
	for _, endpoint := range []graph.HTTP{
		header("Authorization", "Bearer ${A}"), header("X-Api-Key", "${A}"), header("Cookie", "${JAR}"),
		header("Authorization", "Basic ${LOGIN}"), header("Authorization", "${BASIC}"),
		{URL: base + "/?a=1&access_token=${A}"}, {URL: base + "/bot${BOT_TOKEN}/send"},
		{URL: "http://ann:${A}@" + host}, {URL: "http://${A}@" + host},
		{URL: "${WITH_USER}"}, {URL: "${WITH_QUERY}"}, {URL: "${WEBHOOK_URL}"},
	} {
		for _, fail := range []string{"", "yes"} {
			node := httpNode(endpoint)
			node.HTTP.Headers = map[string]string{"Fail": fail}
			maps.Copy(node.HTTP.Headers, endpoint.Headers)
			node.Response = compile(t, script.Response, `{"seen": str(reply).upper()}`) // so the script must not see it either
			write := run(t, node)
			seen := strings.ToLower(encode(t, write))
			leaked := strings.Contains(seen, "hush") || strings.Contains(seen, strings.ToLower(login)) || strings.Contains(seen, "ahvzac")
			if leaked || !strings.Contains(seen, "${") || (write.Error == nil) != (fail == "") {
				t.Errorf("%s %v gave %s", endpoint.URL, node.HTTP.Headers, seen)
			}
		}
	}
}

func TestGoodRepliesKeepWhatIsNoCredential(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"next": "http://%s%s", "tenant": %q, "pin": %s, "n": 12}`,
			r.Host, r.RequestURI, r.Header.Get("X-Tenant-Id"), r.Header.Get("X-Key"))
	})
	t.Setenv("BASE", base+"/api/v2")
	t.Setenv("TENANT", "tenant-12345678")
	t.Setenv("PIN", "90817263")
	node := httpNode(graph.HTTP{URL: "${BASE}/${TENANT}?org=${TENANT}", Headers: map[string]string{"X-Tenant-Id": "${TENANT}", "X-Key": "${PIN}"}})
	wantUpdate(t, run(t, node),
		`{"n":12,"next":"`+base+`/api/v2/tenant-12345678?org=tenant-12345678","pin":"${PIN}","tenant":"tenant-12345678"}`)
}
