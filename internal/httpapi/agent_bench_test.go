package httpapi

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// BenchmarkTokens has 100 chats at once, whose model sends 100 tokens at 25 a second. Each token is the time at which
// it was sent, and the figures are how long it then takes to reach an HTTP client.
func BenchmarkTokens(b *testing.B) {
	const chats, tokens, pause = 100, 100, 40 * time.Millisecond
	began := time.Now()
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(rand.N(pause))
		for range tokens {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":"at%d "}}]}`+"\n\n", time.Since(began))
			w.(http.Flusher).Flush()
			time.Sleep(pause)
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}))
	defer model.Close()
	f := newFixture(b)
	f.deploy(`{name: talk, state: {messages: {reducer: messages}}, nodes: {agent: {llm: {url: "` + model.URL + `", model: m}}},
  edges: [{from: START, to: agent}]}`)
	const run = `{"assistant_id":"talk","input":{"messages":["Hi"]},"stream_mode":["messages-tuple"],"if_not_exists":"create"}`
	token := regexp.MustCompile(`"at(\d+) "`)
	var mutex sync.Mutex
	var delays []time.Duration
	for b.Loop() {
		var chatting sync.WaitGroup
		for chat := range chats {
			chatting.Go(func() {
				response := f.send(b.Context(), fmt.Sprintf("POST /threads/chat%d/runs/stream", chat), run)
				defer response.Body.Close()
				for event := range readEvents(response.Body) {
					if match := token.FindStringSubmatch(event.data); match != nil {
						sentAt, _ := strconv.Atoi(match[1])
						mutex.Lock()
						delays = append(delays, time.Since(began)-time.Duration(sentAt))
						mutex.Unlock()
					}
				}
			})
		}
		chatting.Wait()
	}
	if len(delays) != b.N*chats*tokens {
		b.Fatalf("%d of %d tokens came", len(delays), b.N*chats*tokens)
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(0, "ns/op")
}
