package nodes

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/leaf/secret"
)

const (
	maxRedirects    = 10
	maxRefusalBytes = 1 << 20 // read of a reply that is an error
)

// userPattern finds a variable in a URL's user or password.
var userPattern = regexp.MustCompile(`^[^/?#]*//[^/?#]*(` + variablePattern.String() + `)[^/?#]*@`)

// httpAttempt is one attempt at an HTTP node.
type httpAttempt struct {
	*Attempt
	endpoint *graph.HTTP
	name     string // the method and the URL as written, which holds no secret
	secrets  secrets
}

func (*Runner) prepareHTTP(ctx context.Context, a *Attempt) (sender, error) {
	endpoint := a.Node.HTTP
	h := &httpAttempt{Attempt: a, endpoint: endpoint, name: endpoint.Method + " " + endpoint.URL}
	request, err := h.newRequest(ctx, h.requestBody)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.name, err)
	}
	return func() (*events.Write, error) { return h.send(ctx, request) }, nil
}

func (h *httpAttempt) do(ctx context.Context, request *http.Request) (*http.Response, error) {
	request = request.WithContext(ctx)
	request.Body, _ = request.GetBody() // it reads from memory, and an earlier send may have used the body up
	client := http.Client{Transport: transport, CheckRedirect: h.checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		return nil, h.networkFailure(err)
	}
	return response, nil
}

func (h *httpAttempt) send(ctx context.Context, request *http.Request) (*events.Write, error) {
	response, err := h.do(ctx, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	read := func(limit int64) ([]byte, error) {
		body, err := decompressed(response)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(countingReader{ctx, h.permit, io.LimitReader(body, limit)})
	}
	if response.StatusCode/100 != 2 && !slices.Contains(h.endpoint.Accept, response.StatusCode) {
		data, _ := read(maxRefusalBytes) // the status stands, however much comes
		return nil, h.refused(response, data)
	}
	var data []byte
	if h.wantsReply() {
		data, err = read(events.MaxValueBytes + 1)
	} else {
		_, _ = io.CopyN(io.Discard, response.Body, events.MaxValueBytes) // only to keep the connection
	}
	if err != nil {
		return nil, h.networkFailure(err)
	}
	declared := parseContentType(response.Header.Get("Content-Type"))
	write := outcomeOf(func() (*events.Write, error) {
		return h.respondTo(ctx, data, declared, "the reply", h.secrets.maskReply)
	})
	if write.Error != nil {
		write.Error.Message = h.name + ": " + h.secrets.maskError(write.Error.Message)
	}
	return write, nil
}

func (h *httpAttempt) newRequest(
	ctx context.Context, makeBody func(context.Context, http.Header) ([]byte, error),
) (*http.Request, error) {
	address, err := h.address(ctx)
	if err != nil {
		return nil, err
	}
	headers, err := h.headers(ctx)
	if err != nil {
		return nil, err
	}
	body, err := makeBody(ctx, headers)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, h.endpoint.Method, address, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		// The parser's error would quote the URL.
		return nil, final(
			"with its variables filled in, this is not a URL that starts with http:// or https:// and a host")
	}
	if login := userPattern.FindStringSubmatch(h.endpoint.URL); login != nil {
		h.secrets.credentials.AddUser(request.URL.User, login[1])
	}
	request.Header, request.Host = headers, headers.Get("Host")
	return request, h.permit.grow(ctx, len(address))
}

func (h *httpAttempt) address(ctx context.Context) (string, error) {
	var params map[string]any
	if h.endpoint.Params != nil {
		value, err := compiled(h.endpoint.Params).Eval(ctx, h.env())
		if err != nil {
			return "", err
		}
		var ok bool
		params, ok = value.(map[string]any)
		if !ok {
			return "", events.Errorf(events.BadValue, "the params script must return a dict, not a value of type %s",
				events.Kind(value))
		}
	}
	return fillURL(h.endpoint.URL, params, &h.secrets)
}

func (h *httpAttempt) headers(ctx context.Context) (http.Header, error) {
	key, err := h.key(ctx)
	if err != nil {
		return nil, err
	}
	headers := http.Header{
		keyHeader: {headerSafe(key)}, "Accept": {"application/json, */*;q=0.5"}, "User-Agent": {"foldgraph"},
	}
	h.Task.SetTraceHeaders(headers.Set)
	for name, template := range h.endpoint.Headers {
		value, err := h.secrets.expand(template, secret.NamesCredential(name))
		if err != nil {
			return nil, err
		}
		if hasControl(value) {
			return nil, final("a variable in the header %s holds a line break or a control character", name)
		}
		h.secrets.noteBasic(template, value)
		headers.Set(name, value)
	}
	if !readableCodings.MatchString(headers.Get("Accept-Encoding")) {
		headers.Del("Accept-Encoding") // net/http then asks for gzip
	}
	return headers, nil
}

// hasControl reports whether a text has a character that no header can hold.
func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' })
}

// requestBody gives what the request script makes. Without one, only the methods
// that are made for a body send the task's state.
func (h *httpAttempt) requestBody(ctx context.Context, headers http.Header) ([]byte, error) {
	takesState := slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, h.endpoint.Method)
	if h.Node.Request == nil && !takesState {
		return nil, nil
	}
	body, err := h.body(ctx)
	if err != nil {
		return nil, err
	}
	if headers.Get("Content-Type") == "" {
		headers.Set("Content-Type", "application/json")
	}
	return encodeBody(body, headers)
}

// checkRedirect follows a redirect only within the origin, since any header or the
// body may be a credential, and not where that would turn a POST into a GET unasked.
func (h *httpAttempt) checkRedirect(next *http.Request, via []*http.Request) error {
	first, status := via[0], next.Response.StatusCode
	if len(via) > maxRedirects || slices.Contains(h.endpoint.Accept, status) ||
		next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host) ||
		next.Method != via[len(via)-1].Method && status != http.StatusSeeOther {
		return http.ErrUseLastResponse
	}
	return nil
}

func (h *httpAttempt) refused(response *http.Response, data []byte) error {
	status := response.StatusCode
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", h.name, status, http.StatusText(status)))
	if response.Header.Get("Location") != "" {
		message += " (a redirect is followed only within one host, and with the same method; " +
			"put the final address in url)"
	}
	body := errorBody(data, parseContentType(response.Header.Get("Content-Type")))
	return h.refusal(message, status, maskValue(body, h.secrets.maskError), response.Header.Get("Retry-After"))
}

// networkFailure keeps only the root cause. What wraps it quotes the URL, the host
// or its address, any of which may come from the environment.
func (h *httpAttempt) networkFailure(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, malformed := errors.AsType[*net.AddrError](err)
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	reason := h.secrets.maskError(err.Error())
	switch {
	case unverified:
		reason = "the server's TLS certificate is untrusted, expired or for another host"
	case unresolved:
		reason = "the host's name could not be resolved"
	case malformed:
		reason = "the host or the port is not valid"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		reason = "the connection closed before the reply was complete"
	}
	return fmt.Errorf("%s: %s", h.name, reason)
}
