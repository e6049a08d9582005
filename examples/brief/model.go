package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/foldgraph/foldgraph"
)

// model is the chat completions API of an OpenAI-compatible endpoint.
type model struct{ url, name, key string }

// write asks the model for the brief, and emits its tokens as they come.
func (m model) write(ctx context.Context, t *foldgraph.Task, s state) (out written, _ error) {
	var prompt strings.Builder
	fmt.Fprintf(&prompt, "Write a market brief on %s in under %d words, with no title. Use only these notes:\n",
		strings.Join(s.Preferences.Topics, " and "), s.Preferences.MaxWords-len(strings.Fields(title(s.Day))))
	for _, f := range s.Findings {
		fmt.Fprintf(&prompt, "- %s\n", f.Text)
		out.Notes = append(out.Notes, f.Note)
	}
	for _, past := range s.Past {
		fmt.Fprintf(&prompt, "\nThe reader has seen this, so do not repeat it:\n%s\n", past.Text)
	}
	if s.Feedback != "" {
		fmt.Fprintf(&prompt, "\nYour last draft was sent back. %s\n%s\n", s.Feedback, s.Draft)
	}
	add := func(token string) { t.Emit(token); out.Draft += token }
	add(title(s.Day) + "\n")
	err := m.complete(ctx, prompt.String(), add)
	t.Emit("\n")
	return out, err
}

func (m model) complete(ctx context.Context, prompt string, token func(string)) error {
	body, err := json.Marshal(map[string]any{"model": m.name, "stream": true, "messages": []map[string]string{{"role": "user", "content": prompt}}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(m.url, "/")+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return foldgraph.Permanent(err)
	}
	if request.Header.Set("Content-Type", "application/json"); m.key != "" {
		request.Header.Set("Authorization", "Bearer "+m.key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// The body of a refusal may quote the key, and an error is stored in the log.
	refusal := fmt.Errorf("the model's endpoint answered %s", response.Status)
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		return readTokens(response.Body, token)
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return refusal
	}
	return foldgraph.Permanent(refusal)
}

// readTokens reads server-sent events, each with its JSON on one line.
func readTokens(stream io.Reader, token func(string)) error {
	lines, finished := bufio.NewScanner(stream), false
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		data, isData := strings.CutPrefix(lines.Text(), "data:")
		if data = strings.TrimSpace(data); data == "[DONE]" {
			return nil
		}
		if !isData || data == "" {
			continue
		}
		var chunk struct {
			Error   *struct{ Message string }
			Choices []struct {
				Delta  struct{ Content string }
				Reason string `json:"finish_reason"`
			}
		}
		if err := json.Unmarshal([]byte(data), &chunk); err != nil {
			return fmt.Errorf("the model's stream: %w", err)
		}
		if chunk.Error != nil {
			return fmt.Errorf("the model failed: %s", chunk.Error.Message)
		}
		for _, choice := range chunk.Choices {
			if finished = finished || choice.Reason != ""; choice.Delta.Content != "" {
				token(choice.Delta.Content)
			}
		}
	}
	if finished {
		return nil
	}
	return errors.Join(errors.New("the model's stream ended early"), lines.Err())
}
