//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
)

// These tests hold a worker to docs/protocol.md. Each language has a program that serves the
// queue "shipping", prints "began" for each task, and does what the state's "do" says:
//
//	block     emits the numbers below "value", and blocks its thread until the file "open" exists
//	wait      waits for that file, and prints "ended", or "cancelled" if it is told to stop
//	echo      writes "value"
//	ask       asks twice, the second time with a default
//	send      sends "value" tasks that wait
//	trace     writes the traceparent
//	remember  puts, gets, searches for and deletes an item
//	raise, refuse, huge, nan  fail: by an exception, for good, by their size, and by a bad value
const protocolGraph = `
name: %s
state: {do: {}, value: {}, out: {reducer: append}}
nodes: {job: {queue: shipping, goto: [job], %s}}
edges: [{from: START, to: job}]
`

const (
	workerConcurrency = 32
	shortAckWait      = time.Second
	longAckWait       = time.Hour // so that no case passes thanks to a redelivery
)

// language is a row of the tests.
type language struct {
	// start runs the worker of a queue.
	start func(s *site, queue string) *process
	// source is the file that a traceback names.
	source string
	// badValues gives, for each action that returns one, what the error must say.
	badValues map[string]string
}

var inGo = language{
	start: func(s *site, queue string) *process {
		self, err := os.Executable()
		if err != nil {
			s.t.Fatal(err)
		}
		return s.withEnv(goWorkerVariable + "=" + queue).start(self)
	},
	source:    "protocol_worker_test.go",
	badValues: map[string]string{"nan": "NaN"},
}

func TestTheProtocolInGo(t *testing.T) {
	t.Parallel()
	runTogether(t, protocolCases(inGo))
}

func protocolCases(in language) map[string]func(*testing.T) {
	on := func(ackWait time.Duration, test func(*workSite)) func(*testing.T) {
		return func(t *testing.T) { test(newWorkSite(t, in, ackWait)) }
	}
	return map[string]func(*testing.T){
		"a long task that blocks": on(shortAckWait, testALongTask),
		"a lowered ack wait":      on(longAckWait, testALoweredAckWait),
		"a killed worker":         on(shortAckWait, testAKilledWorker),
		"a restart of NATS":       on(shortAckWait, testARestartOfNATS),
		"a drain":                 on(longAckWait, testADrain),
		"back-pressure":           on(longAckWait, testBackPressure),
		"values":                  on(longAckWait, testWorkerValues),
		"failures":                on(longAckWait, testWorkerFailures),
	}
}

// runTogether is for cases that mostly wait, of which t.Parallel would run only one for each core.
func runTogether(t *testing.T, cases map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// workSite has a server with the documented permissions, a fold service and a worker.
type workSite struct {
	*deployment
	language language
	worker   *process
}

func startDocumentedNATS(t *testing.T) *deployment {
	passwords := []string{"SERVICE_PASSWORD=service", "WORKER_PASSWORD=worker", "AUDITOR_PASSWORD=auditor"}
	config := strings.Replace(documentedPermissions(t), `"fg.write.*.*",`, `"fg.write.*.*", "fg.api.memory.*",`, 1)
	d := startNATS(newSite(t).withEnv(passwords...), 1, config)
	d.site = d.withEnv("NATS_USER=service", "NATS_PASSWORD=service")
	d.connect(nats.UserInfo("service", "service"))
	return d
}

func newWorkSite(t *testing.T, in language, ackWait time.Duration) *workSite {
	w := &workSite{deployment: startDocumentedNATS(t), language: in}
	w.serve("--ack-wait", ackWait.String(),
		w.write("job.yaml", fmt.Sprintf(protocolGraph, "job", "")),
		w.write("hasty.yaml", fmt.Sprintf(protocolGraph, "hasty", "timeout: 2s")),
		w.write("patient.yaml", fmt.Sprintf(protocolGraph, "patient", "retry: {attempts: 2, backoff: 1ms}")))
	w.startWorker()
	return w
}

func (w *workSite) startWorker(variables ...string) {
	as := w.withEnv("NATS_USER=worker", "NATS_PASSWORD=worker").withEnv(variables...)
	worker := w.language.start(as, "shipping")
	w.worker = worker
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("%s:\n%.6000s", worker.line, &worker.stderr)
		}
	})
}

// begin starts an action on a thread of its name.
func (w *workSite) begin(action, value string) {
	w.call("run", fmt.Sprintf(`{"graph": "job", "thread": %q, "input": {"do": %[1]q, "value": %s}}`, action, value))
}

func (w *workSite) run(graph, action string) events.Result {
	return w.call("run", fmt.Sprintf(`{"graph": %q, "input": {"do": %q}, "wait": true}`, graph, action))
}

func (w *workSite) printed(word string) int {
	return strings.Count(w.worker.stdout.String(), word+"\n")
}

func (w *workSite) awaitPrinted(word string, times int) {
	w.t.Helper()
	eventually(w.t, fmt.Sprint(times, " times ", word), func() bool { return w.printed(word) >= times })
}

func (w *workSite) queue() *jetstream.ConsumerInfo {
	consumer, err := w.js.Consumer(w.t.Context(), "FG_TASKS", "shipping")
	w.check(err)
	return consumer.CachedInfo()
}

func (w *workSite) wantOut(thread, want string) {
	w.t.Helper()
	wantJSON(w.t, w.awaitDone(thread).Values["out"], want)
}

func testALongTask(w *workSite) {
	chunks, err := w.conn.SubscribeSync("fg.live.chunk.>")
	w.check(err)
	w.begin("block", "100")
	for number := range 100 { // they come while the task still blocks
		chunk, err := chunks.NextMsg(patience)
		w.check(err)
		wantJSON(w.t, string(chunk.Data), strconv.Quote(strconv.Itoa(number)))
	}
	time.Sleep(5 * shortAckWait)
	w.write("open", "")
	w.wantOut("block", "[1]")
	wantJSON(w.t, w.queue().Delivered.Consumer, "1")
}

func testALoweredAckWait(w *workSite) {
	w.begin("block", "0")
	w.awaitPrinted("began", 1)
	w.check(w.store.SetAckWait(w.t.Context(), 2*shortAckWait))
	time.Sleep(5 * shortAckWait)
	w.write("open", "")
	w.wantOut("block", "[1]")
	wantJSON(w.t, w.queue().Delivered.Consumer, "1")
}

func testAKilledWorker(w *workSite) {
	w.begin("block", "0")
	w.awaitPrinted("began", 1)
	w.worker.kill()
	w.write("open", "")
	w.startWorker()
	w.wantOut("block", "[1]") // it has cost no attempt
}

func testARestartOfNATS(w *workSite) {
	w.begin("wait", "0")
	w.awaitPrinted("began", 1)
	w.nodes["n0"].kill()
	w.write("open", "")
	w.awaitPrinted("ended", 1) // its write must now outlast the outage
	w.startNode("n0")
	w.wantOut("wait", "[1]")
	w.begin("echo", "7")
	w.wantOut("echo", "[7]")
}

func testADrain(w *workSite) {
	w.begin("wait", "0")
	w.awaitPrinted("began", 1)
	w.worker.signal(syscall.SIGTERM)
	quiet := 0 // one look may fall between two pulls
	w.poll("the pulls to end", func() bool {
		if quiet++; w.queue().NumWaiting > 0 {
			quiet = 0
		}
		return quiet == 3
	})
	w.begin("echo", "7")
	eventually(w.t, "the second task", func() bool { return w.queue().NumPending == 1 })
	w.write("open", "")
	w.worker.wait().ok()
	w.wantOut("wait", "[1]")
	wantJSON(w.t, []int{w.printed("began"), w.queue().NumAckPending}, "[1, 0]")
}

func testBackPressure(w *workSite) {
	w.begin("send", strconv.Itoa(workerConcurrency+8))
	w.awaitPrinted("began", 1+workerConcurrency)
	eventually(w.t, "the rest to stay in the queue", func() bool {
		queue := w.queue()
		return queue.NumPending == 8 && queue.NumAckPending == workerConcurrency && queue.NumWaiting == 0
	})
	w.write("open", "")
	w.wantOut("send", "[1"+strings.Repeat(",1", workerConcurrency+7)+"]")
}

func testWorkerValues(w *workSite) {
	large := strings.Repeat("é0123456😀", 5<<20/13+1)
	w.write("input.json", `{"do": "echo", "value": "`+large+`"}`)
	w.engine("run", "job", "--thread", "large", "--input", "@input.json", "--detach").ok()
	if out := w.awaitDone("large").Values["out"].([]any); len(out) != 1 || out[0] != large {
		w.t.Error("a state of 5 MB did not come back whole")
	}

	const exact = `{"id": 9007199254740993, "sum": 0.12345678901234567890123, "tiny": 1e-400,
		"__proto__": [0.1, "\"12345678901234567890"]}`
	w.begin("echo", exact)
	w.wantOut("echo", "["+exact+"]")

	asked := w.run("job", "ask")
	wantJSON(w.t, asked.Interrupts[0].Value, `"first?"`)
	w.call("resume", fmt.Sprintf(`{"thread": %q, "value": "yes"}`, asked.Thread))
	w.wantOut(asked.Thread, `["yes", "late"]`)

	wantJSON(w.t, w.run("job", "remember").Values["out"], `["green tea", 1, true]`)

	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	_, err := w.conn.RequestMsg(&nats.Msg{
		Subject: "fg.api.run", Header: nats.Header{"traceparent": {"00-" + traceID + "-00f067aa0ba902b7-01"}},
		Data: []byte(`{"graph": "job", "thread": "trace", "input": {"do": "trace"}}`),
	}, patience)
	w.check(err)
	if out := encode(w.t, w.awaitDone("trace").Values["out"]); !strings.Contains(out, traceID) {
		w.t.Errorf("the task has the trace context %s", out)
	}
}

func testWorkerFailures(w *workSite) {
	fails := func(graph, action string, attempts int, code events.Code, mentions ...string) {
		w.t.Helper()
		before := w.printed("began")
		failure := w.run(graph, action).Error
		if failure == nil || failure.Code != code {
			w.t.Fatalf("%s: got the error %+v, want the code %s", action, failure, code)
		}
		for _, mention := range mentions {
			if !strings.Contains(failure.Message, mention) {
				w.t.Errorf("%s: the error lacks %q:\n%s", action, mention, failure.Message)
			}
		}
		w.awaitPrinted("began", before+attempts)
		wantJSON(w.t, w.printed("began")-before, strconv.Itoa(attempts))
	}
	fails("patient", "raise", 2, events.NodeError, "out of stock", w.language.source)
	fails("patient", "refuse", 1, events.NodeError, "no such card")
	fails("patient", "huge", 1, events.TooLarge, "16 MiB")
	for action, mention := range w.language.badValues {
		fails("patient", action, 1, events.BadValue, mention)
	}
	fails("hasty", "wait", 1, events.Timeout)
	w.awaitPrinted("cancelled", 1)
}
