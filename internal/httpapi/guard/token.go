package guard

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
)

// NewToken returns a random token.
func NewToken() string { return rand.Text() }

// RequireToken refuses a request that lacks the token, as x-api-key or as a
// bearer token. An empty token admits nobody.
func RequireToken(token string, next http.Handler) http.Handler {
	return RequireAnyToken([]string{token}, next)
}

// RequireAnyToken is [RequireToken] for routes that several tokens open.
func RequireAnyToken(tokens []string, next http.Handler) http.Handler {
	matches := func(sent string) bool {
		// Digests are compared, so that the time taken does not tell the length either.
		got := sha256.Sum256([]byte(sent))
		return sent != "" && slices.ContainsFunc(tokens, func(token string) bool {
			want := sha256.Sum256([]byte(token))
			return subtle.ConstantTimeCompare(got[:], want[:]) == 1
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !matches(r.Header.Get("X-Api-Key")) && !matches(bearer(r)) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			Fail(w, http.StatusUnauthorized, "unauthorized",
				"the token is missing or wrong; send the one that the server printed, "+
					"as x-api-key or as a bearer token")
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
