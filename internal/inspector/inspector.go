// Package inspector serves a web page that shows threads, their graphs and their
// history, and the JSON routes behind it. The page is plain ES modules under
// page/, embedded as they are; page/types.d.ts describes the routes' answers.
package inspector

import (
	"embed"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"sync/atomic"
	"time"

	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/ops"
)

const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed page/*.html page/*.css page/*.js page/*.svg
var page embed.FS

// contentTypes does not rely on the system's table, which on Windows may call a script plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Config says what an inspector shows, and to whom.
type Config struct {
	// Engine takes the page's actions too, unless it only reads.
	Engine *ops.Engine
	// Token opens everything. A request for data must bring it, or a user's.
	Token string
	// APIToken, if set, is taken in its place.
	APIToken string
}

type inspector struct {
	Config
	inbox *ops.Inbox
	// actedAt is the time of the last action. No listing from before it is shown.
	actedAt atomic.Pointer[time.Time]
}

// Mount adds the inspector under /ui/, and a redirect to it from /. The caller
// checks Host and Origin, as a [guard.Server] does.
func Mount(mux *http.ServeMux, cfg Config) {
	in := &inspector{Config: cfg, inbox: ops.NewInbox(cfg.Engine)}
	in.actedAt.Store(&time.Time{})
	api := http.NewServeMux()
	api.HandleFunc("/", noRoute)
	for pattern, handler := range in.routes() {
		api.Handle(pattern, handler)
	}
	mux.Handle("/ui/api/", harden(guard.RequireToken(cfg.Engine, []string{cfg.Token, cfg.APIToken}, api)))
	mux.Handle("GET /ui/login", harden(asJSON(in.login)))
	mux.Handle("POST /ui/login", harden(asJSON(in.finishLogin)))
	mux.Handle("/ui/", harden(http.HandlerFunc(serveFile)))
	for _, pattern := range []string{"GET /{$}", "GET /ui"} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "ui/") // relative, so that a proxy may add a prefix
			w.WriteHeader(http.StatusFound)
		})
	}
}

// Link opens the inspector of the server at base. A browser sends no fragment,
// so the token stays out of access logs.
func Link(base, token string) string { return base + "/ui/#token=" + url.QueryEscape(token) }

func harden(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", securityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[len("/ui/"):]
	if name == "" {
		name = "index.html"
	}
	data, err := fs.ReadFile(page, "page/"+name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		noRoute(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	w.Header().Set("Cache-Control", "no-cache")
	_, _ = w.Write(data) // a failure means that the client has gone
}
