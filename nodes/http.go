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
	"slices"
	"strings"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

const (
	maxRedirects    = 10
	maxRefusalBytes = 1 << 20 // read of a reply that is an error
)

// httpCall is one attempt at an HTTP node.
type httpCall struct {
	*Call
	endpoint *graph.HTTP
	name     string // the method and the URL as written, which holds no secret
	secrets  secrets
}

func buildHTTP(ctx context.Context, call *Call) (request, error) {
	endpoint := call.Node.HTTP
	c := &httpCall{Call: call, endpoint: endpoint, name: endpoint.Method + " " + endpoint.URL, secrets: secrets{}}
	built, bytes, err := c.newRequest(ctx)
	if err != nil {
		return request{}, fmt.Errorf("%s: %w", c.name, err)
	}
	return request{bytes, func(ctx context.Context, sender *Call) (*events.Write, error) {
		c.Call = sender
		return c.send(ctx, built)
	}}, nil
}

func (c *httpCall) send(ctx context.Context, request *http.Request) (*events.Write, error) {
	client := http.Client{Transport: transport, CheckRedirect: c.checkRedirect}
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		return nil, c.networkFailure(err)
	}
	defer response.Body.Close()
	held := holding{intake: c.Intake}
	defer held.release()
	if response.StatusCode/100 != 2 && !slices.Contains(c.endpoint.Accept, response.StatusCode) {
		data, _ := held.read(ctx, response.Body, maxRefusalBytes) // the status stands, however much comes
		return nil, c.refused(response, data)
	}
	var data []byte
	if !c.wantsReply() {
		_, _ = io.CopyN(io.Discard, response.Body, events.MaxValueBytes) // only to keep the connection
	} else if data, err = held.read(ctx, response.Body, events.MaxValueBytes+1); err != nil {
		return nil, c.networkFailure(err)
	}
	write := attempt(func() (*events.Write, error) {
		return c.respondTo(ctx, data, response.Header.Get("Content-Type"), "the reply")
	})
	if write.Error != nil {
		write.Error.Message = c.name + ": " + c.secrets.hide(write.Error.Message)
	}
	return write, nil
}

func (c *httpCall) newRequest(ctx context.Context) (_ *http.Request, size int, err error) {
	address, err := c.address(ctx)
	if err != nil {
		return nil, 0, err
	}
	headers, err := c.headers(ctx)
	if err != nil {
		return nil, 0, err
	}
	body, err := c.encodeBody(ctx, headers)
	if err != nil {
		return nil, 0, err
	}
	request, err := http.NewRequestWithContext(ctx, c.endpoint.Method, address, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		// The parser's error would quote the URL.
		return nil, 0, final("with its variables filled in, this is not a URL that starts with http:// or https:// and a host")
	}
	request.Header, request.Host = headers, headers.Get("Host")
	return request, len(address) + len(body), nil
}

func (c *httpCall) address(ctx context.Context) (string, error) {
	var params map[string]any
	if c.endpoint.Params != nil {
		value, err := compiled(c.endpoint.Params).Eval(ctx, c.env())
		if err != nil {
			return "", err
		}
		var ok bool
		if params, ok = value.(map[string]any); !ok {
			return "", events.Errorf(events.BadValue, "the params script must return a dict, not a value of type %s", events.Kind(value))
		}
	}
	return fillURL(c.endpoint.URL, params, c.secrets)
}

func (c *httpCall) headers(ctx context.Context) (http.Header, error) {
	key, err := c.key(ctx)
	if err != nil {
		return nil, err
	}
	headers := http.Header{keyHeader: {headerSafe(key)}, "Accept": {"application/json, */*;q=0.5"}, "User-Agent": {"foldgraph"}}
	if parent := c.Task.Traceparent; parent != "" {
		headers.Set(traceHeader, parent)
	}
	for name, template := range c.endpoint.Headers {
		value, err := c.secrets.expand(template)
		if err != nil {
			return nil, err
		}
		if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			return nil, final("a variable in the header %s holds a line break or a control character", name)
		}
		headers.Set(name, value)
	}
	return headers, nil
}

// encodeBody gives JSON, or a string as it is if the node names another Content-Type.
func (c *httpCall) encodeBody(ctx context.Context, headers http.Header) ([]byte, error) {
	if method := c.endpoint.Method; c.Node.Request == nil && (method == http.MethodGet || method == http.MethodHead) {
		return nil, nil
	}
	body, err := c.body(ctx)
	if err != nil {
		return nil, err
	}
	if headers.Get("Content-Type") == "" {
		headers.Set("Content-Type", "application/json")
	}
	if text, ok := body.(string); ok && !isJSON(headers.Get("Content-Type")) {
		return []byte(text), nil
	}
	return events.AppendValue(nil, body)
}

// checkRedirect follows a redirect only within the origin, since any header or the
// body may be a credential, and not where that would turn a POST into a GET unasked.
func (c *httpCall) checkRedirect(next *http.Request, via []*http.Request) error {
	first, status := via[0], next.Response.StatusCode
	if len(via) > maxRedirects || slices.Contains(c.endpoint.Accept, status) ||
		next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host) ||
		next.Method != via[len(via)-1].Method && status != http.StatusSeeOther {
		return http.ErrUseLastResponse
	}
	return nil
}

func (c *httpCall) refused(response *http.Response, data []byte) error {
	status := response.StatusCode
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", c.name, status, http.StatusText(status)))
	if response.Header.Get("Location") != "" {
		message += " (a redirect is followed only within one host, and with the same method; put the final address in url)"
	}
	return refusal(message, status, c.secrets.hideIn(errorBody(data)), response.Header.Get("Retry-After"))
}

// networkFailure keeps only the root cause. What wraps it quotes the URL, the host
// or its address, any of which may come from the environment.
func (c *httpCall) networkFailure(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, malformed := errors.AsType[*net.AddrError](err)
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	reason := c.secrets.hide(err.Error())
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
	return fmt.Errorf("%s: %s", c.name, reason)
}
