package users

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/foldgraph/foldgraph/internal/leaf/httpclient"
)

const (
	// DefaultGroupsClaim is where most providers put a person's groups.
	DefaultGroupsClaim = "groups"

	// oidcPrefix has a colon, which no local name has.
	oidcPrefix    = "oidc:"
	issuerTimeout = 10 * time.Second
)

// OIDCConfig names an OpenID Connect provider whose tokens are taken.
type OIDCConfig struct {
	Issuer   string // its URL
	Audience string // that a token must be for
	// A claim's name may be a path, such as realm_access.roles. Without a RoleClaim, everybody is a user.
	GroupsClaim, RoleClaim string
}

// Issuer checks one provider's tokens. It is safe for concurrent use.
type Issuer struct {
	config   OIDCConfig
	verifier *oidc.IDTokenVerifier
	provider *oidc.Provider
	client   *http.Client
}

// Discover reads a provider's configuration. Its keys are fetched when a token needs them.
func Discover(ctx context.Context, config OIDCConfig) (*Issuer, error) {
	client := &http.Client{Transport: httpclient.NewTransport(), Timeout: issuerTimeout}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration of the OIDC issuer %q: %w", config.Issuer, err)
	}
	config.GroupsClaim = cmp.Or(config.GroupsClaim, DefaultGroupsClaim)
	return &Issuer{config, provider.Verifier(&oidc.Config{ClientID: config.Audience}), provider, client}, nil
}

// IsJWT reports whether a token has the form of an issuer's.
func IsJWT(token string) bool { return strings.Count(token, ".") == 2 }

// Open begins a session of the person that a token names, or fails with [ErrBadToken].
func (i *Issuer) Open(ctx context.Context, token string) (*Session, error) {
	verified, err := i.verifier.Verify(ctx, token)
	if late, isLate := errors.AsType[*oidc.TokenExpiredError](err); isLate {
		return nil, expired(late.Expiry)
	}
	var claims map[string]any
	if err == nil {
		err = errors.Join(checkName("its subject", verified.Subject), verified.Claims(&claims))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrBadToken, strings.TrimPrefix(err.Error(), "oidc: "))
	}
	user := User{Name: oidcPrefix + verified.Subject, Role: RoleUser, Groups: textsOf(claims, i.config.GroupsClaim)}
	if i.config.RoleClaim != "" {
		user.Role = roleAmong(textsOf(claims, i.config.RoleClaim))
	}
	return &Session{User: user, expires: verified.Expiry}, nil
}

func expired(at time.Time) error {
	return fmt.Errorf("%w: it expired at %s", ErrBadToken, at.UTC().Format(time.RFC3339))
}

// textsOf reads a claim that is a text or a list of them. Its name is tried whole
// before it is taken for a path, since a URL has dots too.
func textsOf(claims map[string]any, name string) (texts []string) {
	switch claim := claims[name].(type) {
	case string:
		return []string{claim}
	case []any:
		for _, item := range claim {
			if text, isText := item.(string); isText {
				texts = append(texts, text)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(texts)))
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, isObject := claims[outer].(map[string]any); isObject {
		return textsOf(inner, rest)
	}
	return nil
}

func roleAmong(names []string) Role {
	for _, role := range []Role{RoleAdmin, RoleOperator, RoleAuditor} {
		if slices.Contains(names, string(role)) {
			return role
		}
	}
	return RoleUser
}
