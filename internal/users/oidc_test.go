package users_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/foldgraph/foldgraph/internal/users"
)

type claims = map[string]any

// provider is go-oidc's test issuer, on loopback.
type provider struct {
	t   *testing.T
	url string
	key *ecdsa.PrivateKey
}

func newProvider(t *testing.T) provider {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	issuer := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}},
		Algorithms: []string{oidc.ES256},
	}
	server := httptest.NewServer(issuer)
	t.Cleanup(server.Close)
	issuer.SetIssuer(server.URL)
	return provider{t, server.URL, key}
}

func (p provider) token(more claims) string {
	all := claims{"iss": p.url, "aud": "app", "sub": "42", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, more)
	data, _ := json.Marshal(all)
	return oidctest.SignIDToken(p.key, "k", oidc.ES256, string(data))
}

func (p provider) issuer(roleClaim string) *users.Issuer {
	issuer, err := users.Discover(p.t.Context(), users.OIDCConfig{Issuer: p.url, Audience: "app", RoleClaim: roleClaim})
	if err != nil {
		p.t.Fatal(err)
	}
	return issuer
}

func TestClaimsGiveGroupsAndRole(t *testing.T) {
	p := newProvider(t)
	for _, test := range []struct {
		roleClaim string
		claims    claims
		role      users.Role
		groups    []string
	}{
		{"", claims{"role": "admin", "": "admin", "groups": []any{"b", "admin", 1}}, "user", []string{"admin", "b"}},
		{"role", claims{"role": "auditor", "groups": "credit"}, "auditor", []string{"credit"}},
		{"role", claims{"role": "root"}, "user", nil},
		{"role", nil, "user", nil},
		{"realm.roles", claims{"realm": claims{"roles": []string{"offline", "user", "operator"}}}, "operator", nil},
		{"https://a.example/roles", claims{"https://a.example/roles": []string{"auditor", "admin"}}, "admin", nil},
	} {
		session, err := p.issuer(test.roleClaim).Open(t.Context(), p.token(test.claims))
		want := users.User{Name: "oidc:42", Role: test.role, Groups: test.groups}
		if err != nil || !reflect.DeepEqual(session.User, want) {
			t.Errorf("%v gives %+v, %v", test, session, err)
		}
	}
}

func TestBadTokensAreRefusedWithTheirCause(t *testing.T) {
	p := newProvider(t)
	issuer, forger := p.issuer(""), newProvider(t)
	for cause, token := range map[string]string{
		"it expired at 2001":      p.token(claims{"exp": 1e9}),
		`expected audience "app"`: p.token(claims{"aud": "other"}),
		"different provider":      p.token(claims{"iss": forger.url}),
		"signature":               forger.token(claims{"iss": p.url}),
		"its subject":             p.token(claims{"sub": ""}),
		"malformed":               "eyJhbGciOiJub25lIn0." + strings.Split(p.token(nil), ".")[1] + ".", // alg: none
	} {
		_, err := issuer.Open(t.Context(), token)
		if !errors.Is(err, users.ErrBadToken) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestASessionEndsWhenItsTokenExpires(t *testing.T) {
	p := newProvider(t)
	issuer := p.issuer("")
	session, err := issuer.Open(t.Context(), p.token(claims{"exp": time.Now().Unix() + 3}))
	if err != nil {
		t.Fatal(err)
	}
	session.Wait(t.Context())
	if err := session.Check(t.Context()); !errors.Is(err, users.ErrBadToken) {
		t.Errorf("got %v", err)
	}
}
