package nodes

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// completion gathers a model's reply from the events of its stream.
type completion struct {
	usage   events.Usage
	content strings.Builder
	refusal strings.Builder
	// reasoning is no part of the answer. Its server wants it back with the results of the calls.
	reasoning strings.Builder
	calls     []*partialCall
	bytes     int
	// onPiece is given each new piece of the content, with those of the calls.
	onPiece func(content string, calls []any)
}

type partialCall struct {
	index    int // in the stream
	id, name string
	args     strings.Builder
	extra    any // as the reasoning, its server wants it back
}

// streamEvent is one event of a stream, or a whole reply.
type streamEvent struct {
	Model   string
	Error   any
	Choices []struct {
		Delta, Message delta
		FinishReason   string `json:"finish_reason"`
	}
	Usage *struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
	}
}

type delta struct {
	Content   deltaText
	Refusal   string
	Reasoning deltaText   `json:"reasoning_content"`
	ToolCalls []callDelta `json:"tool_calls"`
}

type callDelta struct {
	Index    int
	ID       string
	Function struct {
		Name      string
		Arguments argumentsText
	}
	Extra json.RawMessage `json:"extra_content"`
}

// deltaText is a string, or the text among a list of typed parts.
type deltaText string

func (t *deltaText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		if part.Type == "text" {
			*t += deltaText(part.Text)
		}
	}
	return err
}

// argumentsText is a piece of JSON text. Some servers send the object itself.
type argumentsText string

func (t *argumentsText) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = argumentsText(bytes.ToValidUTF8(data, []byte("\uFFFD")))
	return nil
}

// badEventError is an event that reports an error, or that cannot be read. Its text may quote a secret.
type badEventError struct{ what, text string }

func (e *badEventError) Error() string { return e.what }

var errReplyTooLarge = events.Errorf(events.TooLarge, "the model's reply is larger than the limit of %d MiB",
	events.MaxValueBytes>>20)

// readStream reads server-sent events until the reply is complete.
func (c *completion) readStream(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, events.MaxValueBytes)
	var data []byte
	var first string
	for lines.Scan() {
		if first == "" {
			first = strings.TrimSpace(lines.Text())
		}
		if more, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:")); isData {
			data = append(data, bytes.TrimSpace(more)...)
		}
		switch {
		case string(data) == "[DONE]":
			return nil
		case len(data) > events.MaxValueBytes:
			return errReplyTooLarge
		case len(lines.Bytes()) == 0 && len(data) > 0:
			if err := c.add(data); err != nil {
				return err
			}
			data = data[:0]
		}
	}
	if json.Valid(data) { // the last event may lack its empty line
		if err := c.add(data); err != nil {
			return err
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return errReplyTooLarge
	case c.usage.FinishReason != "": // at most the count of tokens is missing
		return nil
	case strings.HasPrefix(first, "<") || strings.HasPrefix(first, "{"): // a web page, or another API
		return &badEventError{"answered with what is no chat completion", first}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

// readWhole reads the reply of a server that does not stream.
func (c *completion) readWhole(body io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(body, events.MaxValueBytes+1))
	if err != nil {
		return err
	}
	if len(data) > events.MaxValueBytes {
		return errReplyTooLarge
	}
	if err := c.add(data); err != nil {
		return err
	}
	if c.usage.FinishReason == "" && c.bytes == 0 {
		return &badEventError{"answered with what is no chat completion", string(data)}
	}
	return nil
}

func (c *completion) add(data []byte) error {
	var event streamEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return &badEventError{"answered with what is no chat completion", string(data)}
	}
	c.usage.Model = cmp.Or(event.Model, c.usage.Model)
	if event.Usage != nil {
		c.usage.InputTokens, c.usage.OutputTokens = event.Usage.Input, event.Usage.Output
	}
	if event.Error != nil {
		return &badEventError{"failed during its reply", string(data)}
	}
	for _, choice := range event.Choices {
		c.usage.FinishReason = cmp.Or(choice.FinishReason, c.usage.FinishReason)
		c.addDelta(choice.Delta)
		c.addDelta(choice.Message)
	}
	if c.bytes > events.MaxValueBytes {
		return errReplyTooLarge
	}
	return nil
}

func (c *completion) addDelta(d delta) {
	c.content.WriteString(string(d.Content))
	c.refusal.WriteString(d.Refusal)
	c.reasoning.WriteString(string(d.Reasoning))
	c.bytes += len(d.Content) + len(d.Refusal) + len(d.Reasoning)
	var pieces []any
	for _, piece := range d.ToolCalls {
		pieces = append(pieces, c.addCall(piece))
	}
	if d.Content != "" || pieces != nil {
		c.onPiece(string(d.Content), pieces)
	}
}

// addCall returns the piece as LangChain's tool_call_chunk, whose texts a client joins.
func (c *completion) addCall(piece callDelta) map[string]any {
	const callBytes = 256 // so that calls without any text still reach the limit
	args := string(piece.Function.Arguments)
	chunk := map[string]any{"type": "tool_call_chunk", "id": nil, "name": nil, "args": args}
	at := c.continued(piece)
	if at < 0 {
		at = len(c.calls)
		c.calls = append(c.calls, &partialCall{index: piece.Index, id: cmp.Or(piece.ID, newCallID())})
		c.bytes += callBytes + len(piece.ID)
		chunk["id"] = c.calls[at].id
	}
	call := c.calls[at]
	if call.name == "" && piece.Function.Name != "" {
		call.name, chunk["name"] = piece.Function.Name, piece.Function.Name
	}
	if extra, _ := events.ParseValue(piece.Extra); extra != nil { // nil if the piece has none
		call.extra = extra
	}
	call.args.WriteString(args)
	c.bytes += len(piece.Function.Name) + len(args) + len(piece.Extra)
	chunk["index"] = int64(at)
	return chunk
}

// continued finds the call that a piece belongs to, or gives -1. Some servers give every call the index 0.
func (c *completion) continued(piece callDelta) int {
	for at := len(c.calls) - 1; at >= 0; at-- {
		call := c.calls[at]
		if call.index == piece.Index && (piece.ID == "" || piece.ID == call.id) {
			return at
		}
	}
	return -1
}

func newCallID() string { return "call_" + events.NewID() }
