//go:build glewlwyd

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
)

var glewlwydRoot = flag.String("glewlwyd", "", "the `directory` that Debian's glewlwyd is unpacked in, if it is not installed")

const glewlwydConfig = `
port=%[1]d
bind_address="127.0.0.1"
external_url="http://127.0.0.1:%[1]d"
login_url="login.html"
api_prefix="api"
log_mode="console"
cookie_secure=0
session_key="session"
admin_scope="g_admin"
profile_scope="g_profile"
user_module_path="%[2]s/usr/lib/glewlwyd/user"
user_middleware_module_path="%[3]s"
client_module_path="%[2]s/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="%[2]s/usr/lib/glewlwyd/scheme"
plugin_module_path="%[2]s/usr/lib/glewlwyd/plugin"
hash_algorithm="SHA512"
database={type="sqlite3"; path="provider.db"};
`

// glewlwyd is a real OpenID Connect provider on loopback, with a new database.
type glewlwyd struct {
	t      *testing.T
	api    string
	client *http.Client
}

func startGlewlwyd(s *site) glewlwyd {
	listener, err := net.Listen("tcp", "127.0.0.1:0") // it cannot pick a port itself
	noError(s.t, err)
	noError(s.t, listener.Close())
	root, port := *glewlwydRoot, listener.Addr().(*net.TCPAddr).Port
	s.start("sqlite3", "provider.db", ".read "+root+"/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3").wait().ok()
	config := s.write("provider.conf", fmt.Sprintf(glewlwydConfig, port, root, s.t.TempDir()))
	s.withEnv("LD_LIBRARY_PATH="+root+"/usr/lib/x86_64-linux-gnu").start(root+"/usr/bin/glewlwyd", "-c", config)
	jar, _ := cookiejar.New(nil)
	g := glewlwyd{s.t, fmt.Sprintf("http://127.0.0.1:%d/api", port), &http.Client{Jar: jar}}
	eventually(s.t, "the provider listens", func() bool {
		response, err := g.client.Get(g.api)
		return err == nil && response.Body.Close() == nil
	})

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	noError(s.t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	noError(s.t, err)
	g.configure("/auth/", `{"username": "admin", "password": "password"}`) // as every new database has
	g.configure("/mod/plugin/", `{"module": "oidc", "name": "oidc", "display_name": "oidc", "parameters": {
		"iss": %q, "jwt-type": "rsa", "jwt-key-size": "256", "key": %q, "cert": %q, "jwks-show": true,
		"access-token-duration": 3600, "refresh-token-duration": 3600, "code-duration": 600,
		"allow-non-oidc": true, "auth-type-password-enabled": true, "auth-type-code-enabled": true,
		"auth-type-token-enabled": false, "auth-type-id-token-enabled": true, "auth-type-none-enabled": false,
		"auth-type-client-enabled": false, "auth-type-refresh-enabled": true, "refresh-token-rolling": false,
		"claims": [{"name": "groups", "user-property": "scope", "type": "string", "mandatory": true, "on-demand": false}]}}`,
		g.api+"/oidc",
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))
	for _, client := range []string{"app", "other"} {
		g.configure("/client/", `{"client_id": %q, "confidential": true, "password": "secret", "enabled": true, "scope": [],
			"authorization_type": ["password"], "token_endpoint_auth_method": ["client_secret_basic"]}`, client)
	}
	return g
}

func (g glewlwyd) post(path, contentType, body, client string) []byte {
	g.t.Helper()
	request, err := http.NewRequestWithContext(g.t.Context(), http.MethodPost, g.api+path, strings.NewReader(body))
	noError(g.t, err)
	request.Header.Set("Content-Type", contentType)
	if client != "" {
		request.SetBasicAuth(client, "secret")
	}
	response, err := g.client.Do(request)
	noError(g.t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		g.t.Fatalf("POST %s: %d %s", path, response.StatusCode, text)
	}
	return text
}

func (g glewlwyd) configure(path, format string, args ...any) {
	g.t.Helper()
	g.post(path, "application/json", fmt.Sprintf(format, args...), "")
}

// signIn makes a person who is in one group, and returns their ID token for a client.
func (g glewlwyd) signIn(name, group, client string) string {
	g.t.Helper()
	g.configure("/user/", `{"username": %q, "password": "secret", "enabled": true, "scope": ["openid", %q]}`, name, group)
	form := url.Values{"grant_type": {"password"}, "username": {name}, "password": {"secret"}, "scope": {"openid"}}
	var tokens struct {
		ID string `json:"id_token"`
	}
	noError(g.t, json.Unmarshal(g.post("/oidc/token", "application/x-www-form-urlencoded", form.Encode(), client), &tokens))
	return tokens.ID
}

func TestARealProvidersTokens(t *testing.T) {
	s := newSite(t)
	g := startGlewlwyd(s)
	check, _ := s.serveUsers("--oidc-issuer", g.api+"/oidc", "--oidc-audience", "app", "--oidc-role-claim", "groups")
	ann, bob, auditor := g.signIn("ann", "credit", "app"), g.signIn("bob", "risk", "app"), g.signIn("aud", "auditor", "app")

	const thread = "5f0c2b1e-7c1d-4a55-9d57-0d3f6f0a9b11"
	check(ann, "POST /threads", `{"thread_id": "`+thread+`"}`, 200, thread)
	check(ann, "POST /threads/"+thread+"/runs/wait", whoRun, 200, `{"owner":"oidc:`)
	check(bob, "GET /threads/"+thread, "", 404, "none of yours")
	check(auditor, "GET /threads/"+thread+"/events", "", 200, `"groups":["credit","openid"]`)
	check(auditor, "DELETE /threads/"+thread, "", 403, "auditor")
	check(g.signIn("cat", "admin", "other"), "GET /threads/"+thread, "", 401, "audience")
}
