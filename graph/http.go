package graph

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/foldgraph/foldgraph/internal/script"
)

const defaultMethod = "POST"

var (
	httpKeys = []string{"url", "method", "headers", "params", "accept"}
	methods  = []string{defaultMethod, "GET", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"}

	variablePattern    = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
	placeholderPattern = regexp.MustCompile(`\{[^{}]+\}`)
	headerNamePattern  = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
)

func (s section) readHTTP(n *Node) {
	s, ok := s.option("http", httpKeys)
	if !ok {
		return
	}
	s.require("url", "give the address to call")
	h := &HTTP{URL: s.name("url", checkURL), Method: strings.ToUpper(cmp.Or(s.text("method"), defaultMethod))}
	if !slices.Contains(methods, h.Method) {
		s.lint(s.valueAt("method"), "unknown method %q%s", s.text("method"), s.hint(h.Method, methods))
	}
	h.Headers = s.readHeaders()
	name := placeholderPattern.FindString(variablePattern.ReplaceAllString(h.URL, ""))
	if s.body.has("params") {
		h.Params = s.compile("params", script.Request)
	} else if name != "" && !s.misspelt("params") {
		s.lint(s.valueAt("url"),
			"nothing fills %s in the url; add a params script, or write $%[1]s for an environment variable", name)
	}
	for _, it := range s.body.get("accept").each() {
		if status, ok := s.integerOf(it, "accept", 100, 599); ok {
			h.Accept = append(h.Accept, status)
		}
	}
	slices.Sort(h.Accept)
	h.Accept = slices.Compact(h.Accept)
	n.HTTP = h
}

func (r *reader) canonicalHTTP(n *Node) any {
	h := n.HTTP
	o := object{"url": h.URL}
	put(o, "method", h.Method, defaultMethod)
	putHeaders(o, h.Headers)
	var accept []any
	for _, status := range h.Accept {
		accept = append(accept, int64(status))
	}
	putList(o, "accept", accept)
	r.putScripts(o, map[string]*Script{"params": h.Params})
	return o
}

func putHeaders(o object, headers map[string]string) {
	written := object{}
	for name, value := range headers {
		written[name] = value
	}
	if len(written) > 0 {
		o["headers"] = written
	}
}

func (s section) readHeaders() map[string]string {
	headers := map[string]string{}
	seen := map[string]bool{}
	for _, e := range s.entries("headers", "{Accept: text/plain}") {
		value, _ := s.textOf(e.value, label("header", e.key))
		switch {
		case !headerNamePattern.MatchString(e.key):
			s.lint(e.at, "%q cannot name a header; use letters, digits and dashes", e.key)
		case seen[strings.ToLower(e.key)]:
			s.lint(e.at, "the header %q is set twice; case does not tell headers apart", e.key)
		case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
			s.lint(e.value.at, "the header %q holds a line break or a control character; put it on one line", e.key)
		}
		headers[e.key], seen[strings.ToLower(e.key)] = value, true
	}
	return headers
}

func checkURL(address string) error {
	filled := variablePattern.ReplaceAllString(address, "1")
	if strings.Contains(filled, "${") {
		return errors.New("has a broken variable; write ${NAME}, with letters, digits and underscores")
	}
	if strings.HasPrefix(address, "${") {
		return nil // the variable holds the scheme, and perhaps more
	}
	u, err := url.Parse(placeholderPattern.ReplaceAllString(filled, "1"))
	if problem, ok := errors.AsType[*url.Error](err); ok {
		return errors.New("is not a URL: " + problem.Err.Error())
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return errors.New("must start with http:// or https:// and a host, or with a variable such as ${API_URL}")
	}
	return nil
}
