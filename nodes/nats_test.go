package nodes_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/script"
	"github.com/foldgraph/foldgraph/nodes"
)

func TestServiceNode(t *testing.T) {
	t.Parallel()
	runner := &nodes.Runner{Store: natstest.Store(t)}
	service, err := micro.AddService(runner.Store.Conn(), micro.Config{Name: "stock", Version: "1.0.0", Endpoint: &micro.EndpointConfig{
		Subject: "stock.*",
		Handler: micro.HandlerFunc(func(r micro.Request) {
			switch name := strings.TrimPrefix(r.Subject(), "stock."); name {
			case "echo":
				_ = r.RespondJSON(map[string]string{"body": string(r.Data()), "key": r.Headers().Get("Idempotency-Key")})
			case "silent":
			case "409":
				_ = r.Error(name, "refused", []byte(`{"why":"none left"}`))
			default:
				_ = r.Error(name, "refused", []byte(`{"why":"none left"}`), micro.WithHeaders(micro.Headers{"Retry-After": {"2"}}))
			}
		}),
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = service.Stop() }()
	call := func(node graph.Node) *events.Write {
		node.Kind = graph.ServiceNode
		return runner.Run(t.Context(), attemptOf(&node))
	}

	wantUpdate(t, call(graph.Node{Subject: "stock.echo"}), `{"body":"{\"n\":1}","key":"task-1"}`)
	wantUpdate(t, call(graph.Node{
		Subject: "stock.echo", Request: compile(t, script.Request, `[state["n"]]`), Key: compile(t, script.Request, `"订单 1"`),
		Response: compile(t, script.Response, `{"got": reply.values()}`),
	}), `{"got":["[1]","订单 1"]}`)
	key, _ := call(graph.Node{Subject: "stock.echo", Key: compile(t, script.Request, `"a\r\nOther: b"`)}).Update["key"].(string)
	if !strings.HasPrefix(key, "a%0D%0AOther:%20b~") {
		t.Errorf("a key with a line break arrived as %q", key)
	}

	refused := wantFailure(t, call(graph.Node{Subject: "stock.409"}), events.NodeError, "stock.409 answered 409 refused")
	if refused.Status != 409 || encode(t, refused.Body) != `{"why":"none left"}` || retried(refused) {
		t.Errorf("a refusal: %s", encode(t, refused))
	}
	for _, subject := range []string{"stock.423", "stock.429", "stock.500", "stock.BUSY"} {
		if busy := wantFailure(t, call(graph.Node{Subject: subject}), events.NodeError, "refused"); !retried(busy) || busy.RetryAfterMS != 2000 {
			t.Errorf("an outage: %s", encode(t, busy))
		}
	}
	if absent := wantFailure(t, call(graph.Node{Subject: "nobody"}), events.NodeError, "no responders on nobody"); !retried(absent) {
		t.Error("a missing service is not tried again")
	}
	wantFailure(t, call(graph.Node{Subject: "stock.silent", Timeout: 20 * time.Millisecond}), events.Timeout, "20ms")
	wantFailure(t, call(graph.Node{Subject: "stock.echo", Request: compile(t, script.Request, `"x" * (15 << 20)`)}), events.TooLarge, "limit")
}

func TestPublishNode(t *testing.T) {
	t.Parallel()
	runner := &nodes.Runner{Store: natstest.Store(t)}
	stream, err := runner.Store.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.*"}})
	if err != nil {
		t.Fatal(err)
	}
	publish := func(subject, response string) *events.Write {
		return runner.Run(t.Context(), attemptOf(&graph.Node{Kind: graph.PublishNode, Subject: subject, Response: compile(t, script.Response, response)}))
	}
	wantUpdate(t, publish("orders.shipped", ""), `{}`)
	wantUpdate(t, publish("orders.shipped", "reply"), `{"duplicate":true,"seq":1,"stream":"ORDERS"}`)
	msg, err := stream.GetLastMsgForSubject(t.Context(), "orders.shipped")
	if err != nil || msg.Sequence != 1 || string(msg.Data) != `{"n":1}` || msg.Header.Get(nats.MsgIdHdr) != "task-1" {
		t.Errorf("the stream holds %+v, %v", msg, err)
	}
	wantFailure(t, publish("invoices.sent", ""), events.NodeError, "invoices.sent: no stream takes")
	full := jetstream.StreamConfig{Name: "FULL", Subjects: []string{"full"}, MaxBytes: 1, Discard: jetstream.DiscardNew}
	if _, err := runner.Store.JetStream().CreateStream(t.Context(), full); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, publish("full", ""), events.NodeError, "the stream that takes this subject is full")
	write := runner.Store.WriteSubject(events.KeyOf("t1"))
	for _, subject := range []string{write, strings.Replace(write, "write", "barrier", 1)} {
		wantFailure(t, publish(subject, ""), events.NodeError, "foldgraph's own subjects")
	}
}
