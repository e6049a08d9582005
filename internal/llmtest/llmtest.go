// Package llmtest is an OpenAI-compatible endpoint on loopback whose replies a test scripts. Like the real
// API, it refuses a request whose tool messages do not match its calls, and that fails the test.
package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the API key that a [Server] takes. It also takes a request that has none.
const Key = "sk-test-4f9a1c7e2b6d8035"

// The tokens that each reply claims.
const (
	InputTokens  = 11
	OutputTokens = 7
)

// Reply is one scripted answer.
type Reply struct {
	Text   string // streamed a word at a time
	Calls  []Call
	Finish string // stop by default, or with Calls tool_calls

	// Hold, if not nil, is awaited after the first word. One that is never closed stalls the stream.
	Hold <-chan struct{}
	// Break closes the connection after the first word.
	Break bool

	// Status, if not 0, is sent in place of a completion, with Body as it is.
	Status int
	Header http.Header
	Body   string
}

// Call is a call of a tool. Its arguments are streamed in two pieces.
type Call struct {
	ID         string // unique by default
	Name, Args string
}

// Server is the endpoint.
type Server struct {
	URL string // up to /v1

	t        testing.TB
	script   func(Request) Reply
	mutex    sync.Mutex
	requests []Request
}

// Start serves the replies in order, until the test ends. A request beyond them fails the test.
func Start(t testing.TB, replies ...Reply) *Server {
	return StartFunc(t, func(r Request) Reply {
		if r.Index >= len(replies) {
			t.Errorf("request %d has no scripted reply: %s", r.Index+1, r.Body)
			return Refusal(http.StatusBadRequest, "the script has ended")
		}
		return replies[r.Index]
	})
}

// StartFunc answers each request as a function says, which may be called concurrently.
func StartFunc(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{t: t, script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.serve)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections() // which ends the replies that are held
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Refusal is an error in the API's form.
func Refusal(status int, message string) Reply {
	body, _ := json.Marshal(object{"error": object{"message": message, "type": "invalid_request_error"}})
	return Reply{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: string(body)}
}

// Requests lists those that have come and were valid.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

type object = map[string]any

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has gone
	}
	request, err := parseRequest(body)
	if err != nil {
		s.t.Errorf("the API would refuse this request: %v\n%s", err, body)
		Refusal(http.StatusBadRequest, err.Error()).sendAsItIs(w)
		return
	}
	if key := r.Header.Get("Authorization"); key != "" && key != "Bearer "+Key {
		Refusal(http.StatusUnauthorized, "Incorrect API key provided: "+key).sendAsItIs(w)
		return
	}
	s.mutex.Lock()
	request.Index, request.Header = len(s.requests), r.Header
	s.requests = append(s.requests, request)
	s.mutex.Unlock()
	if reply := s.script(request); reply.Status != 0 {
		reply.sendAsItIs(w)
	} else {
		reply.stream(w, r, request)
	}
}

func (reply Reply) sendAsItIs(w http.ResponseWriter) {
	for name, values := range reply.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, reply.Body) // the client may have gone
}

func (reply Reply) stream(w http.ResponseWriter, r *http.Request, request Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event object) {
		event["id"], event["object"], event["model"] = "chatcmpl-1", "chat.completion.chunk", request.Model
		data, _ := json.Marshal(event)
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data) // the client may have gone
		_ = http.NewResponseController(w).Flush()
	}
	sendDelta := func(delta object, finish any) {
		send(object{"choices": []any{object{"index": 0, "delta": delta, "finish_reason": finish}}})
	}
	sendDelta(object{"role": "assistant", "content": ""}, nil)
	for i, word := range strings.SplitAfter(reply.Text, " ") {
		sendDelta(object{"content": word}, nil)
		if i == 0 && reply.Break {
			panic(http.ErrAbortHandler)
		}
		if i == 0 && reply.Hold != nil {
			select {
			case <-reply.Hold:
			case <-r.Context().Done():
				return
			}
		}
	}
	finish := "stop"
	for i, call := range reply.Calls {
		id, args := cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", request.Index, i)), []rune(call.Args)
		first := object{"name": call.Name, "arguments": string(args[:len(args)/2])}
		sendDelta(object{"tool_calls": []any{object{"index": i, "id": id, "type": "function", "function": first}}}, nil)
		rest := object{"arguments": string(args[len(args)/2:])}
		sendDelta(object{"tool_calls": []any{object{"index": i, "function": rest}}}, nil)
		finish = "tool_calls"
	}
	sendDelta(object{}, cmp.Or(reply.Finish, finish))
	if request.StreamOptions.IncludeUsage {
		usage := object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens}
		send(object{"choices": []any{}, "usage": usage})
	}
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}
