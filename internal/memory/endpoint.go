package memory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
	"github.com/foldgraph/foldgraph/internal/leaf/httpclient"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/leaf/secret"
)

const (
	maxInputs = 2048 // the API's limit for one request
	// defaultBatchSize is Gemini's limit. Services that take fewer refuse a batch, and get smaller ones.
	defaultBatchSize = 100
	// maxInputBytes keeps a request under the API's 300,000 tokens, none of
	// which is shorter than a byte.
	maxInputBytes = 300_000
	// maxAnswerBytes, for each input, holds the longest vector, indented.
	maxAnswerBytes = 64 * maxDimensions

	firstBackoff  = 500 * time.Millisecond
	lastBackoff   = 8 * time.Second
	maxRetryAfter = time.Minute
)

// Endpoint describes an OpenAI-compatible embeddings API.
type Endpoint struct {
	// URL is the API's base, such as https://api.openai.com/v1, or the whole
	// address of /embeddings. A bare host gets /v1.
	URL   string
	Model string
	// APIKey is sent as a bearer token, if it is set. No error holds it.
	APIKey    string
	BatchSize int           // texts in one request; 0 means 100
	Timeout   time.Duration // of one request; 0 means a minute
	Attempts  int           // at one request; 0 means 3
}

type endpoint struct {
	config  Endpoint
	url     *url.URL
	client  *http.Client
	backoff time.Duration
}

// OpenAI returns the [Embedder] of an OpenAI-compatible endpoint. It retries
// failed connections, timeouts and the statuses 408, 409, 425, 429 and 5xx, with
// backoff or as Retry-After says. A batch that is refused is sent again in halves.
func OpenAI(config Endpoint) (Embedder, error) {
	address, err := url.Parse(config.URL)
	config.APIKey = strings.TrimSpace(config.APIKey)
	switch {
	case err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https"):
		return nil, refusal.WrongCall("the embedder needs an http or https URL, such as https://api.openai.com/v1")
	case config.Model == "":
		return nil, refusal.WrongCall("the embedder needs a model's name, such as text-embedding-3-small")
	case strings.ContainsFunc(config.APIKey, unicode.IsControl):
		return nil, refusal.WrongCall("the embedder's API key holds a control character")
	case config.BatchSize < 0 || config.BatchSize > maxInputs:
		return nil, refusal.WrongCall("the embedder's batch size is 1 to %d, not %d", maxInputs, config.BatchSize)
	case config.Timeout < 0 || config.Attempts < 0:
		return nil, refusal.WrongCall("the embedder's timeout and attempts cannot be negative")
	}
	base := cmp.Or(strings.TrimRight(address.Path, "/"), "/v1")
	address.Path = strings.TrimSuffix(base, "/embeddings") + "/embeddings"
	config.BatchSize = cmp.Or(config.BatchSize, defaultBatchSize)
	config.Attempts = cmp.Or(config.Attempts, 3)
	client := &http.Client{
		Timeout:   cmp.Or(config.Timeout, time.Minute),
		Transport: httpclient.NewTransport(),
	}
	return &endpoint{config: config, url: address, client: client, backoff: firstBackoff}, nil
}

func (e *endpoint) Model() string { return e.config.Model }

func (e *endpoint) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(texts))
	batchSize := e.config.BatchSize
	for len(texts) > 0 {
		n, size := 1, len(texts[0])
		for ; n < min(len(texts), batchSize) && size+len(texts[n]) <= maxInputBytes; n++ {
			size += len(texts[n])
		}
		batch, err := e.embedBatch(ctx, texts[:n])
		if errors.Is(err, ErrWrongCall) && n > 1 {
			// Each service has its own limits on texts and tokens, and its own words for them.
			batchSize = n / 2
			continue
		}
		if err != nil {
			// The rest of the URL may hold a password or a key.
			return nil, fmt.Errorf("%s://%s%s: %w", e.url.Scheme, e.url.Host, e.url.Path, err)
		}
		vectors, texts = append(vectors, batch...), texts[n:]
	}
	return vectors, nil
}

func (e *endpoint) embedBatch(ctx context.Context, texts []string) ([][]float32, error) {
	// Floats are every service's default, and some refuse an encoding_format that asks for them.
	request, err := events.Marshal(struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{e.config.Model, texts})
	if err != nil {
		return nil, err
	}
	for attempt, backoff := 1, e.backoff; ; attempt, backoff = attempt+1, min(2*backoff, lastBackoff) {
		a, err := e.post(ctx, request, len(texts))
		if err == nil && a.status == http.StatusOK {
			return decodeEmbeddings(a.body, len(texts))
		}
		if err == nil {
			err = e.refusal(a)
			if !a.retryable() {
				return nil, err
			}
		}
		wait := cmp.Or(retryAfter(a.header), backoff-rand.N(backoff/4))
		switch {
		case wait > maxRetryAfter:
			return nil, fmt.Errorf("%w (it asks for a wait of %s)", err, wait.Round(time.Second))
		case attempt == e.config.Attempts:
			return nil, fmt.Errorf("%w (attempts: %d)", err, attempt)
		}
		if !clock.Sleep(ctx, wait) {
			return nil, ctx.Err()
		}
	}
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (a answer) retryable() bool {
	return a.status == http.StatusRequestTimeout || a.status == http.StatusConflict ||
		a.status == http.StatusTooEarly || a.status == http.StatusTooManyRequests ||
		a.status >= http.StatusInternalServerError
}

func (e *endpoint) post(ctx context.Context, body []byte, inputs int) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if e.config.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+e.config.APIKey)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return answer{}, withoutURL(err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, int64(inputs)*maxAnswerBytes))
	return answer{response.StatusCode, response.Header, body}, err
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// refusal quotes the endpoint's reason, which may echo the key.
func (e *endpoint) refusal(a answer) error {
	var body struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = events.Unmarshal(a.body, &body) // any other body is quoted as it is
	reason := cmp.Or(body.Error.Message, strings.TrimSpace(string(a.body)))
	var credentials secret.Set
	credentials.AddCredential(e.config.APIKey, "[key]")
	credentials.AddURL(e.url, "[key]")
	err := fmt.Errorf("status %d: %.300q", a.status, credentials.Mask(reason))
	switch a.status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return refusal.Mark(ErrWrongCall, err) // such as a text that is too long for the model
	}
	return err
}

// retryAfter returns the wait that an answer asks for, or 0.
func retryAfter(header http.Header) time.Duration {
	const week = 7 * 24 * time.Hour // keeps any number within a Duration
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return time.Duration(min(ms*float64(time.Millisecond), float64(week)))
	}
	return clock.RetryAfter(header.Get("Retry-After"), week)
}

func decodeEmbeddings(body []byte, inputs int) ([][]float32, error) {
	var decoded struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if err := events.Unmarshal(body, &decoded); err != nil {
		return nil, fmt.Errorf("the answer is not a list of embeddings: %w", err)
	}
	if len(decoded.Data) != inputs {
		return nil, fmt.Errorf("the answer has %d embeddings for %d texts", len(decoded.Data), inputs)
	}
	vectors := make([][]float32, inputs)
	for i, element := range decoded.Data {
		if element.Index != nil {
			i = *element.Index
		}
		if i < 0 || i >= inputs || vectors[i] != nil {
			return nil, fmt.Errorf("the answer has a stray or repeated index, %d", i)
		}
		vectors[i] = element.Embedding
	}
	return vectors, nil
}
