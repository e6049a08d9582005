package guard

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/foldgraph/foldgraph/internal/ops"
)

var errNoToken = errors.New("the token is missing; send yours, or the one that the server printed, " +
	"as x-api-key or as a bearer token")

// NewToken returns a random token.
func NewToken() string { return rand.Text() }

// Users checks a user's token. An [*ops.Engine] does.
type Users interface {
	Authenticate(ctx context.Context, token string) (*ops.Session, error)
}

type sessionKey struct{}

// RequireToken refuses a request that has neither one of the server's own tokens nor a user's,
// as x-api-key or as a bearer token. An empty token admits nobody.
func RequireToken(users Users, own []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		sent := []string{r.Header.Get("X-Api-Key"), bearer(r)}
		sent = slices.DeleteFunc(sent, func(token string) bool { return token == "" })
		if slices.ContainsFunc(sent, func(token string) bool { return isAmong(own, token) }) {
			next.ServeHTTP(w, r)
			return
		}
		session, err := authenticate(r.Context(), users, sent)
		switch {
		case err == nil:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), sessionKey{}, session)))
		case len(sent) == 0 || ops.Code(err) == ops.BadToken:
			w.Header().Set("WWW-Authenticate", "Bearer")
			Fail(w, http.StatusUnauthorized, "unauthorized", err.Error())
		default:
			Fail(w, http.StatusServiceUnavailable, "unavailable", "the token cannot be checked now; try again")
		}
	})
}

// authenticate tries both headers, since LangGraph's clients send any API key of their environment unasked.
func authenticate(ctx context.Context, users Users, tokens []string) (session *ops.Session, err error) {
	err = errNoToken
	for _, token := range tokens {
		session, err = users.Authenticate(ctx, token)
		if ops.Code(err) != ops.BadToken {
			break
		}
	}
	return session, err
}

// isAmong compares digests, so that the time taken does not tell the length either.
func isAmong(tokens []string, sent string) bool {
	got := sha256.Sum256([]byte(sent))
	return slices.ContainsFunc(tokens, func(token string) bool {
		want := sha256.Sum256([]byte(token))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1
	})
}

// SessionOf returns the user whose token a request has. It is nil for one of the server's own tokens.
func SessionOf(r *http.Request) *ops.Session {
	session, _ := r.Context().Value(sessionKey{}).(*ops.Session)
	return session
}

// CallerOf returns who makes a request. The name that it claims counts only with one of the server's own tokens.
func CallerOf(r *http.Request, claimed string) ops.Caller {
	if session := SessionOf(r); session != nil {
		return ops.CallerOf(session)
	}
	return ops.Caller{Actor: claimed}
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
