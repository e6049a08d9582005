// Package guard is what stands between the network and every HTTP route: the
// listener with its timeouts and TLS, the Host and Origin checks, CORS, the body
// limit and the token.
//
// [Policy.Screen] goes around a whole server, and [RequireToken] around each
// route that reads or changes data.
package guard

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// DefaultMaxBody leaves room for a value of the largest size, and its request.
const DefaultMaxBody = 17 << 20

// Policy says which requests may reach a server. The zero value admits those
// for localhost or an IP address, that no other site's page has sent.
type Policy struct {
	// Hosts are more names that the Host header may hold, or "*" for any.
	Hosts []string
	// Origins are the sites whose pages may call, such as https://app.example.com,
	// or "*" for any.
	Origins []string
	// MaxBody bounds a request's body, in bytes. Zero is [DefaultMaxBody].
	MaxBody int64
}

// Check reports an entry that could never match.
func (p Policy) Check() error {
	for _, host := range p.Hosts {
		if host == "" || host != "*" && strings.ContainsAny(host, "/*@ ") {
			return fmt.Errorf("the allowed host %q is not a host name, such as api.example.com, or *", host)
		}
	}
	for _, origin := range p.Origins {
		if _, valid := parseOrigin(origin); !valid && origin != "*" {
			return fmt.Errorf("the allowed origin %q is not a scheme and a host, such as https://app.example.com, or *",
				origin)
		}
	}
	if p.MaxBody < 0 {
		return fmt.Errorf("the body limit is %d bytes, and cannot be negative", p.MaxBody)
	}
	return nil
}

// Screen refuses a request with the wrong Host or Origin, answers CORS
// preflights, and bounds the body.
func (p Policy) Screen(next http.Handler) http.Handler {
	if p.MaxBody == 0 {
		p.MaxBody = DefaultMaxBody
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Add("Vary", "Origin")
		if !isProbe(r) && !isCallback(r) && !p.allowsHost(r.Host) {
			Fail(w, http.StatusForbidden, "forbidden_host",
				fmt.Sprintf("this server does not answer to the host %q; allow it with --http-allow-host", r.Host))
			return
		}
		if !isCallback(r) && !p.admitOrigin(w, r) {
			return
		}
		if r.ContentLength > p.MaxBody {
			TooLarge(w, p.MaxBody)
			return
		}
		bounded := *r
		bounded.Body = http.MaxBytesReader(w, r.Body, p.MaxBody)
		next.ServeHTTP(w, &bounded)
	})
}

// isProbe reports whether a request only asks if the server is up. Load balancers and
// orchestrators ask that by names of their own, and the answer holds no data.
func isProbe(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	path := r.URL.EscapedPath()
	return reads && (path == "/healthz" || path == "/readyz")
}

// isCallback reports whether a request is for a callback's URL. That is its own credential,
// and is posted to under a public name, perhaps from a form on another site.
func isCallback(r *http.Request) bool {
	token, under := strings.CutPrefix(r.URL.EscapedPath(), "/callbacks/")
	return under && r.Method == http.MethodPost && !strings.Contains(token, "/")
}

// allowsHost stops DNS rebinding, which needs a name: any IP address may pass.
func (p Policy) allowsHost(host string) bool {
	name := hostName(host)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	return slices.ContainsFunc(p.Hosts, func(allowed string) bool {
		return allowed == "*" || hostName(allowed) == name
	})
}

func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
}

// admitOrigin reports whether the request goes on; if not, it has been answered.
func (p Policy) admitOrigin(w http.ResponseWriter, r *http.Request) bool {
	sent := r.Header.Get("Origin")
	origin, valid := parseOrigin(sent)
	if sent == "" || valid && strings.EqualFold(origin.Host, r.Host) {
		return true
	}
	if !valid || !p.allowsOrigin(origin) {
		Fail(w, http.StatusForbidden, "forbidden_origin",
			fmt.Sprintf("pages of %q may not call this server; allow them with --http-allow-origin", sent))
		return false
	}
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", sent)
	h.Set("Access-Control-Expose-Headers", "Content-Location, Location, X-Pagination-Next")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return true
	}
	h.Add("Vary", "Access-Control-Request-Headers")
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func (p Policy) allowsOrigin(origin url.URL) bool {
	return slices.ContainsFunc(p.Origins, func(entry string) bool {
		allowed, _ := parseOrigin(entry)
		return entry == "*" || allowed == origin
	})
}

// parseOrigin returns an origin as a browser spells it.
func parseOrigin(text string) (_ url.URL, valid bool) {
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") ||
		u.User != nil || u.Path+u.RawQuery+u.Fragment != "" {
		return url.URL{}, false
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(u.Host, defaultPort)}, true
}
