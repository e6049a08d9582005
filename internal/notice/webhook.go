package notice

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/httpclient"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	webhookTries   = 4
	webhookTimeout = 10 * time.Second
	webhookPause   = time.Second // before the second try, and then twice as long each time
	maxWebhookURL  = 2048
)

// ErrWebhookHost means that a webhook's host is not among the allowed ones.
var ErrWebhookHost = errors.New("is not allowed for webhooks")

var webhookClient = &http.Client{
	Transport: httpclient.NewTransport(), Timeout: webhookTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// WebhookHosts are those that webhooks may be sent to: each a host, on any port, or host:port.
type WebhookHosts []string

// Validate refuses an entry that could match nothing.
func (hosts WebhookHosts) Validate() error {
	for _, host := range hosts {
		u, err := url.Parse("//" + host)
		if err != nil || u.Host != host || u.Hostname() == "" || strings.Contains(host, "*") {
			return refusal.WrongCall("the webhooks' host %q must be a name or an address, with or without a port", host)
		}
	}
	return nil
}

// Check refuses a webhook's URL unless its host is allowed.
func (hosts WebhookHosts) Check(target string) error {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil ||
		len(target) > maxWebhookURL {
		return refusal.WrongCall("a webhook is an http or https URL of at most %d bytes, without a user or a password",
			maxWebhookURL)
	}
	name, port := strings.TrimSuffix(u.Host, ":"+u.Port()), u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	allows := func(host string) bool { return strings.EqualFold(host, name) || strings.EqualFold(host, name+":"+port) }
	if !slices.ContainsFunc(hosts, allows) {
		return refusal.WrongCall("the host %q %w", u.Host, ErrWebhookHost)
	}
	return nil
}

// Webhook is a request that tells of a run's stop.
type Webhook struct {
	url, key string
	body     []byte
}

// webhookStatuses are LangGraph's words for how a run has stopped.
var webhookStatuses = map[events.Status]string{
	events.Done: "success", events.Interrupted: "success", events.Failed: "error", events.Cancelled: "interrupted",
}

// WebhookOf returns the one that a record is due, or nil. Its body is LangGraph's: the run, with its values.
func (p Publisher) WebhookOf(ctx context.Context, e *history.Event) (*Webhook, error) {
	at := slices.IndexFunc(e.Runs, func(c fold.RunChange) bool { return c.Event == fold.RunStopped && !c.WasIdle })
	if at < 0 || e.Thread.Webhook() == "" {
		return nil, nil
	}
	stop, r := e.Runs[at], e.Record
	metadata, created, err := p.requestOf(ctx, r.Thread, stop.Call)
	if err != nil {
		return nil, err
	}
	started, _ := e.Thread.Called()
	body := map[string]any{
		"run_id": stop.Call, "thread_id": r.Thread, "assistant_id": r.Graph, "status": webhookStatuses[stop.Status],
		"metadata": metadata, "values": map[string]any{}, "error": nil,
		"created_at": created, "updated_at": r.Time, "run_started_at": started, "run_ended_at": r.Time,
	}
	if c := e.Thread.Checkpoint(); c != nil {
		body["values"] = fold.LangChainValues(c.Graph(), events.Values(c.State()))
	}
	if stop.Error != nil {
		body["error"] = map[string]any{"error": string(stop.Error.Code), "message": stop.Error.Message}
	}
	data, err := events.Marshal(body)
	if err != nil {
		return nil, err
	}
	return &Webhook{url: e.Thread.Webhook(), key: r.ID, body: data}, nil
}

// requestOf finds a call's metadata, without the keys that are a front's own, and when it was asked for.
func (p Publisher) requestOf(ctx context.Context, thread, call string) (map[string]any, events.Time, error) {
	for e, err := range p.Reader.Records(ctx, thread) {
		if err != nil {
			return nil, 0, err
		}
		for _, change := range e.Runs {
			if change.Call == call {
				metadata := map[string]any{}
				maps.Copy(metadata, change.Metadata)
				maps.DeleteFunc(metadata, func(key string, _ any) bool { return strings.HasPrefix(key, "__") })
				return metadata, e.Record.Time, nil
			}
		}
	}
	return nil, 0, history.NoThread(thread, nil) // it has been deleted, and its ID used again
}

// Send posts it, and tries again after a failure that may pass. Its error names no more of the URL than the host.
func (w *Webhook) Send(ctx context.Context, allowed WebhookHosts) error {
	if err := allowed.Check(w.url); err != nil {
		return err
	}
	for try := 1; ; try++ {
		mayPass, err := w.post(ctx)
		if !mayPass || try == webhookTries {
			return err
		}
		if !clock.Sleep(ctx, webhookPause<<(try-1)) {
			return ctx.Err()
		}
	}
}

func (w *Webhook) post(ctx context.Context) (mayPass bool, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(w.body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", w.key)
	response, err := webhookClient.Do(request)
	if err != nil {
		return true, fmt.Errorf("%s gave no answer: %w", request.URL.Host, errors.Unwrap(err))
	}
	_ = response.Body.Close() // only its status counts
	if response.StatusCode/100 == 2 {
		return false, nil
	}
	mayPass = response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
	return mayPass, fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
}
