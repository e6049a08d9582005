package inspector

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/foldgraph/foldgraph/internal/ops"
)

// startIssuer serves an OIDC issuer on loopback that signs everybody in as eve. Its code is the challenge that it got.
func startIssuer(t *testing.T) ops.OIDCConfig {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	issuer := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}},
		Algorithms: []string{oidc.ES256},
	}
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	issuer.SetIssuer(server.URL)
	mux.Handle("/", issuer)
	mux.HandleFunc("GET /auth", func(w http.ResponseWriter, r *http.Request) {
		asked := r.FormValue("client_id") + " " + r.FormValue("response_type") + " " + r.FormValue("code_challenge_method")
		if asked != "page code S256" {
			t.Errorf("the issuer was asked for %s", r.URL)
		}
		reply := url.Values{"state": {r.FormValue("state")}, "code": {r.FormValue("code_challenge")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+reply.Encode(), http.StatusFound)
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != r.FormValue("code") {
			http.Error(w, "wrong verifier", http.StatusBadRequest)
			return
		}
		claims := fmt.Sprintf(`{"iss": %q, "aud": "page", "sub": "eve", "groups": ["payments"], "exp": %d}`,
			server.URL, time.Now().Add(time.Hour).Unix())
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "opaque", "id_token": %q}`, oidctest.SignIDToken(key, "k", oidc.ES256, claims))
	})
	return ops.OIDCConfig{Issuer: server.URL, Audience: "page"}
}

func TestACodeGivesATokenOnlyWithItsVerifier(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, startIssuer(t))
	redeem := func(verifier string) (int, string) {
		body := fmt.Appendf(nil, `{"code": %q, "verifier": %q}`, oauth2.S256ChallengeFromVerifier("right"), verifier)
		status, _, data := s.call("POST", "/ui/login", "", body)
		return status, string(data)
	}
	if status, text := redeem("wrong"); status != http.StatusUnauthorized || !strings.Contains(text, "wrong verifier") {
		t.Errorf("a wrong verifier gets %d %s", status, text)
	}
	_, text := redeem("right")
	_, _, who := s.call("GET", "/ui/api/about", strings.Split(text, `"`)[3], nil)
	if want := `{"writable":true,"actor":"oidc:eve","role":"user"}`; string(who) != want {
		t.Errorf("the token is that of %s", who)
	}
}
