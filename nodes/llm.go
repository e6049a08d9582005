package nodes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

const completionsPath = "/chat/completions"

// stallLimit is the longest silence within a reply. Before its first token a model may think until the timeout.
var stallLimit = time.Minute

// placeholderKey is what people give a local server that takes any key, such as "none" or "ollama".
var placeholderKey = regexp.MustCompile(`^[A-Za-z]{1,11}$`)

var errStalled = errors.New("the reply has stalled")

// llmAttempt is one attempt at an llm node.
type llmAttempt struct {
	httpAttempt
	tools    []*graph.Tool
	offers   []events.Offer
	model    string
	recalled []any
}

func (r *Runner) prepareLLM(ctx context.Context, a *Attempt) (sender, error) {
	m := a.Node.LLM
	if a.State == nil && a.Node.Calls != nil {
		return nil, events.Errorf(events.BadRoute, "a model with tools keeps its conversation in the state, "+
			"so a Send cannot run it; put it in a subgraph, and send to that")
	}
	offers, err := r.offersFor(ctx, a)
	if err != nil {
		return nil, err
	}
	tools, err := Tools(m, offers)
	if err != nil {
		return nil, err
	}
	l := &llmAttempt{tools: tools, offers: offers}
	l.Attempt, l.name = a, "the model at "+m.URL
	l.endpoint = &graph.HTTP{URL: m.URL, Method: http.MethodPost, Headers: m.Headers}
	body, err := l.promptBody(ctx, r)
	if err != nil {
		return nil, err
	}
	request, err := l.newCompletionRequest(ctx, body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.name, err)
	}
	return func() (*events.Write, error) { return l.ask(ctx, request), nil }, nil
}

func (l *llmAttempt) promptBody(ctx context.Context, r *Runner) ([]byte, error) {
	memory := r.memoryOf(l.Attempt)
	recording := &recordingMemory{Memory: memory}
	if memory != nil {
		memory = recording
	}
	prompt, err := BuildPrompt(ctx, l.Attempt, l.tools, memory)
	if err != nil {
		return nil, err
	}
	l.model, err = l.secrets.expand(l.Node.LLM.Model, false)
	if err != nil {
		return nil, err
	}
	prompt["model"], l.recalled = l.model, recording.recalled
	if err := l.permit.grow(ctx, events.JSONSize(prompt["messages"])); err != nil {
		return nil, err
	}
	return prompt.Encode()
}

func (l *llmAttempt) newCompletionRequest(ctx context.Context, body []byte) (*http.Request, error) {
	request, err := l.newRequest(ctx, func(context.Context, http.Header) ([]byte, error) { return body, nil })
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(request.URL.Path, completionsPath) {
		request.URL.Path = strings.TrimSuffix(request.URL.Path, "/") + completionsPath
	}
	key, err := l.apiKey()
	if err != nil {
		return nil, err
	}
	if hasControl(key) {
		return nil, final("%s holds a line break or a control character", l.Node.LLM.APIKey)
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "text/event-stream, application/json")
	request.Header.Del(keyHeader) // a retry wants a new reply, and not a gateway's copy of the last
	return request, nil
}

// apiKey masks a placeholder only in errors. In a reply it is a word like any other.
func (l *llmAttempt) apiKey() (string, error) {
	template := l.Node.LLM.APIKey
	if key, _ := new(secrets).expand(template, true); placeholderKey.MatchString(key) {
		l.secrets.settings.Add(key, template)
		return key, nil
	}
	return l.secrets.expand(template, true)
}

// ask makes the write, which says what was spent even if it is a failure.
func (l *llmAttempt) ask(ctx context.Context, request *http.Request) *events.Write {
	id, reply := events.NewID(), &completion{usage: events.Usage{Model: l.model}}
	write := outcomeOf(func() (*events.Write, error) {
		if err := l.receive(ctx, request, id, reply); err != nil {
			return nil, err
		}
		return l.writeOf(ctx, id, reply)
	})
	usage := reply.usage
	usage.Model, usage.FinishReason = l.recordable(usage.Model), l.recordable(usage.FinishReason)
	if l.model != l.Node.LLM.Model && l.model != usage.Model {
		usage.Requested = l.secrets.credentials.Mask(l.model)
	}
	write.Usage, write.Recalled, write.Offers = &usage, l.recalled, l.toStore(l.offers)
	return write
}

func (l *llmAttempt) recordable(text string) string { return excerpt(l.secrets.credentials.Mask(text)) }

// receive sends the request, and emits the reply's pieces as they come.
func (l *llmAttempt) receive(ctx context.Context, request *http.Request, id string, reply *completion) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	response, err := l.do(ctx, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := decompressed(response)
	if err != nil {
		return l.networkFailure(err)
	}
	if response.StatusCode/100 != 2 {
		data, _ := io.ReadAll(io.LimitReader(body, maxRefusalBytes)) // the status stands, however much comes
		return l.refusedPrompt(response, data)
	}
	watched := &stallReader{body: body, stalled: func() { cancel(errStalled) }}
	counted := countingReader{ctx, l.permit, watched}
	reply.onPiece = func(content string, calls []any) {
		watched.begun = true
		l.emitPiece(id, content, calls)
	}
	if parseContentType(response.Header.Get("Content-Type")).isJSON() {
		return l.explain(ctx, reply.readWhole(counted))
	}
	err = reply.readStream(counted)
	if err == nil {
		awaitEnd(response.Body, cancel)
	}
	return l.explain(ctx, err)
}

// awaitEnd reads the little that follows the last event, so that the connection can be used again.
func awaitEnd(body io.Reader, cancel context.CancelCauseFunc) {
	patience := time.AfterFunc(100*time.Millisecond, func() { cancel(nil) })
	defer patience.Stop()
	_, _ = io.Copy(io.Discard, body)
}

func (l *llmAttempt) emitPiece(id, content string, calls []any) {
	if l.Emit == nil {
		return
	}
	chunk := map[string]any{"type": "AIMessageChunk", "id": id, "content": content}
	if calls != nil {
		chunk["tool_call_chunks"] = calls
	}
	l.Emit(l.secrets.maskReply(chunk))
}

func (l *llmAttempt) refusedPrompt(response *http.Response, data []byte) error {
	err := l.refused(response, data)
	text := strings.ToLower(string(data))
	tooLong := strings.Contains(text, "context") || strings.Contains(text, "too long")
	if response.StatusCode == http.StatusBadRequest && tooLong {
		return fmt.Errorf("%w (if the conversation is too long, trim it with the node's messages script)", err)
	}
	if response.StatusCode == http.StatusNotFound {
		return fmt.Errorf("%w (check the model's name, and its url, which usually ends in /v1)", err)
	}
	return err
}

// explain names the cause of a reply that could not be read to its end.
func (l *llmAttempt) explain(ctx context.Context, err error) error {
	bad, isBad := errors.AsType[*badEventError](err)
	_, isCoded := errors.AsType[*events.Error](err)
	switch {
	case err == nil || isCoded:
		return err
	case isBad:
		text := l.secrets.maskError(strings.ToValidUTF8(bad.text, "\uFFFD"))
		return fmt.Errorf("%s %s: %s", l.name, bad.what, excerpt(text))
	case errors.Is(context.Cause(ctx), errStalled):
		return events.Errorf(events.Timeout, "%s: its stream stalled for %v in the middle of a reply",
			l.name, stallLimit)
	}
	return l.networkFailure(err)
}

// stallReader calls stalled if a read takes too long, once the reply has begun.
type stallReader struct {
	body    io.Reader
	stalled func()
	begun   bool
}

func (r *stallReader) Read(buffer []byte) (int, error) {
	if r.begun {
		defer time.AfterFunc(stallLimit, r.stalled).Stop()
	}
	return r.body.Read(buffer)
}
