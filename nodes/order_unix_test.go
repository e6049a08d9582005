//go:build unix

package nodes_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/nodes"
	"github.com/foldgraph/foldgraph/streams"
)

const orderedBody = `{"z":{"reasoning":4.123456789012345678,"answer":[{"b":1,"a":2}]},"a":""}`

func TestAnHTTPBodyKeepsItsOrderAndItsDigits(t *testing.T) {
	node := httpNode(graph.HTTP{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"got": %q, "rate": 1.000000000000000001}`, body)
	})})
	node.Request = compile(t, script.Request, orderedBody)
	if write := run(t, node); write.Update["got"] != orderedBody || fmt.Sprint(write.Update["rate"]) != "1.000000000000000001" {
		t.Errorf("got %s", encode(t, write))
	}
}

func TestACommandGetsAQueuesRequestInItsOrder(t *testing.T) {
	r := newRig(t, streams.Config{Dir: t.TempDir()})
	found := `grep -qF '"state":` + strings.TrimSuffix(orderedBody, `"}`) + `' && echo '{"update": {"rate": 1.000000000000000001}}'`
	r.work(r.store, nodes.WorkOptions{}, nodes.Command([]string{"sh", "-c", found}))
	for ticket, padding := range map[string]int{"inline": 0, "blob": 10 << 20} {
		request := strings.Replace(orderedBody, `""`, fmt.Sprintf(`"x" * %d`, padding), 1)
		task, failure := nodes.Message(t.Context(), attemptOf(&graph.Node{Kind: graph.QueueNode, Request: compile(t, script.Request, request)}))
		if failure != nil {
			t.Fatal(failure)
		}
		task.Ticket, task.PublishTo = ticket, r.store.WriteSubject(threadKey)
		r.dispatch(*task)
		if write := r.write(ticket); fmt.Sprint(write.Update["rate"]) != "1.000000000000000001" {
			t.Errorf("%s: got %s", ticket, encode(t, write))
		}
	}
}
