package ops

import (
	"context"
	"fmt"
	"strconv"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/users"
)

type (
	// Session is a user whose token has been checked, for a request that may last.
	Session = users.Session
	// OIDCConfig names an OpenID Connect provider whose tokens are taken.
	OIDCConfig = users.OIDCConfig
)

// DefaultGroupsClaim is where an [OIDCConfig] looks for groups, unless it is told.
const DefaultGroupsClaim = users.DefaultGroupsClaim

func discover(ctx context.Context, config OIDCConfig) (*users.Issuer, error) {
	if config.Issuer == "" {
		return nil, nil
	}
	return users.Discover(ctx, config)
}

// Authenticate checks a user's token, or one of the OIDC issuer's. A refusal has the code [BadToken].
func (e *Engine) Authenticate(ctx context.Context, token string) (*Session, error) {
	switch {
	case e.issuer != nil && users.IsJWT(token):
		return e.issuer.Open(ctx, token)
	case e.users != nil:
		return e.users.Open(ctx, token)
	}
	return nil, fmt.Errorf("%w: it is unknown, and an export has no users", users.ErrBadToken)
}

// Issuer returns the OIDC issuer whose tokens are taken, or nil.
func (e *Engine) Issuer() *users.Issuer { return e.issuer }

// CallerOf returns the caller that a session makes.
func CallerOf(s *Session) Caller {
	known := events.Credentials{Grade: events.Authenticated, Role: s.Role, Groups: s.Groups}
	return Caller{Actor: s.Name, Credentials: known, Graphs: s.Graphs}
}

// RequestID returns the request ID for a key that a caller has chosen. A user's includes their name, so
// that no two share one, or an ID that is derived from it.
func RequestID(by Caller, key string) string {
	if by.Role == "" || key == "" {
		return key
	}
	return strconv.Quote(by.Actor) + " " + key
}
