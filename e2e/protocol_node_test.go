//go:build node && unix

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/llmtest"
)

// sdk is a language that has a package of ours. It needs the Python environment of .ci/run, or npm ci in sdk/js.
type sdk struct {
	// run starts one of the package's test programs: worker, client or bench.
	run       func(s *site, program string) *process
	source    string
	badValues map[string]string
}

func (k sdk) language() language {
	programs := map[string]string{"shipping": "worker", "count": "bench"}
	start := func(s *site, queue string) *process { return k.run(s, programs[queue]) }
	return language{start: start, source: k.source, badValues: k.badValues}
}

var inPython = sdk{
	run: func(s *site, program string) *process {
		withPackage := s.withEnv("PYTHONPATH=" + repoPath("sdk/python/src"))
		return withPackage.start("python3", repoPath("sdk/python/tests/"+program+".py"))
	},
	source: `worker.py", line`,
	badValues: map[string]string{
		"nan": "update['out'][0] is nan", "set": "update['out'][0] is of type set", "key": "has the key 1",
		"surrogate": "surrogate", "cycle": "holds itself", "list": "return a dict",
	},
}

var inJavaScript = sdk{
	run: func(s *site, program string) *process {
		javaScriptTarball(s.t)
		return s.start("node", repoPath("sdk/js/test/"+program+".js"))
	},
	source: "worker.js:",
	badValues: map[string]string{
		"nan": `update["out"][0] is NaN`, "set": `update["out"][0] is of type Set`, "undefined": "is undefined",
		"bigint": "is a BigInt", "surrogate": "surrogate", "cycle": "holds itself", "list": "return an object",
		"date": "is an Invalid Date",
	},
}

// packJavaScript also compiles the package in place, for its test programs.
var packJavaScript = sync.OnceValues(func() ([]byte, error) {
	pack := exec.Command("npm", "pack", "--silent", "--pack-destination", binDir)
	pack.Dir = repoPath("sdk/js")
	return pack.CombinedOutput()
})

func javaScriptTarball(t testing.TB) string {
	name, err := packJavaScript()
	if err != nil {
		t.Fatalf("npm pack: %v\n%s", err, name)
	}
	return filepath.Join(binDir, strings.TrimSpace(string(name)))
}

func TestTheProtocolInPython(t *testing.T) { testSDK(t, inPython) }

func TestTheProtocolInJavaScript(t *testing.T) { testSDK(t, inJavaScript) }

func testSDK(t *testing.T, in sdk) {
	t.Parallel()
	cases := protocolCases(in.language())
	cases["a drain that lasts too long"] = func(t *testing.T) {
		testALongDrain(newWorkSite(t, in.language(), longAckWait))
	}
	cases["writes that are ready together"] = func(t *testing.T) { testBatchedWrites(t, in) }
	cases["a model's tool"] = func(t *testing.T) { testAWorkerAsATool(newWorkSite(t, in.language(), longAckWait)) }
	cases["the client"] = func(t *testing.T) { testTheClient(t, in) }
	cases["every way to connect"] = func(t *testing.T) { testConnections(t, in) }
	cases["a JetStream domain"] = func(t *testing.T) { testAWorkerOnALeafNode(t, in) }
	cases["no TLS where it is wanted"] = func(t *testing.T) { testAServerWithoutTLS(t, in) }
	cases["a password that breaks its URL"] = func(t *testing.T) {
		s := newSite(t).withEnv("NATS_URL=nats://127.0.0.1:s3cr/et@127.0.0.1:0")
		if out := in.run(s, "bench").wait().exits(1, "NATS_URL"); strings.Contains(out.stderr, "s3cr") {
			t.Errorf("the error shows the password:\n%s", out.stderr)
		}
	}
	runTogether(t, cases)
}

func testALongDrain(w *workSite) {
	w.worker.kill()
	eventually(w.t, "its pull to end", func() bool { return w.queue().NumWaiting == 0 })
	w.startWorker("DRAIN=0.1")
	w.begin("wait", "0")
	w.awaitPrinted("began", 1)
	w.worker.signal(syscall.SIGTERM)
	wantJSON(w.t, w.worker.wait().ok().stdout, `"began\ncancelled\n"`)
	w.write("open", "")
	w.startWorker()
	w.wantOut("wait", "[1]")
}

const toolGraph = `
name: support
state: {messages: {reducer: messages}}
nodes:
  agent: {llm: {url: %q, model: m, tools: [parcel]}}
  parcel: {tool: {description: Track it, parameters: {type: object, properties: {do: {type: string}}}}, queue: shipping}
edges: [{from: START, to: agent}]
`

func testAWorkerAsATool(w *workSite) {
	call := llmtest.Call{Name: "parcel", Args: `{"do": "tool"}`}
	model := llmtest.Start(w.t, llmtest.Reply{Calls: []llmtest.Call{call}}, llmtest.Reply{Text: "Soon."})
	w.engine("deploy", w.write("support.yaml", fmt.Sprintf(toolGraph, model.URL))).ok()
	result := w.call("run", `{"graph": "support", "input": {"messages": ["Where is it?"]}, "wait": true}`)
	wantJSON(w.t, result.Status, `"done"`)
	wantJSON(w.t, model.Requests()[1].Last().Text(), `"parcel has shipped"`)
}

// testBatchedWrites stands in for the stream of events, so that it can hold the first write back and refuse a batch.
func testBatchedWrites(t *testing.T, in sdk) {
	w := &workSite{deployment: startNATS(newSite(t), 1, "")}
	w.connect()
	w.check(w.store.EnsureQueue(t.Context(), "shipping"))
	writes, err := w.conn.SubscribeSync("held")
	w.check(err)
	for i := range workerConcurrency {
		task := encode(t, events.Task{
			State: events.Some(map[string]any{"do": "wait"}), Time: events.TimeOf(time.Now()),
			Ticket: fmt.Sprint(i), PublishTo: "held",
		})
		_, err := w.js.Publish(t.Context(), fmt.Sprint("fg.task.shipping.k.", i), []byte(`{"batch": "b", `+task[1:]))
		w.check(err)
	}
	w.worker = in.run(w.site, "worker")
	w.awaitPrinted("began", workerConcurrency)
	w.write("open", "")
	w.awaitPrinted("ended", workerConcurrency)

	stored, batched := map[string]bool{}, 0
	for len(stored) < workerConcurrency {
		msg, err := writes.NextMsg(patience)
		w.check(err)
		write, err := events.ParseWrite(msg.Data)
		w.check(err)
		switch {
		case msg.Header.Get("Nats-Batch-Commit") != "":
			batched++
			w.check(msg.Respond([]byte(`{"error": {"code": 400, "description": "no batches"}}`)))
		case msg.Header.Get("Nats-Batch-Id") == "":
			stored[write.Ticket] = true
			w.check(msg.Respond([]byte(`{"stream": "FG_EVENTS", "seq": 1}`)))
		}
	}
	if batched == 0 {
		t.Error("the worker sent no batch")
	}
	eventually(t, "the acks", func() bool { return w.queue().NumAckPending == 0 })
	wantJSON(t, w.queue().Delivered.Consumer, fmt.Sprint(workerConcurrency))
}

const relayGraph = `
name: relay
state: {text: {}, more: {}}
nodes: {hold: {signal: go}}
edges: [{from: START, to: hold}]
`

func testTheClient(t *testing.T, in sdk) {
	s := newSite(t).withEnv("FOLDGRAPH_NAMESPACE=Shop")
	in.run(s, "client").wait().exits(1, "engine serve", "NATS_URL")
	s.start("engine", "serve", s.write("relay.yaml", relayGraph)).firstLine()
	seen := decode[any](in.run(s, "client").wait().ok())
	wantJSON(t, seen, `["running", "done", 1200000, 1, 2, "cancelled", "unknown_thread"]`)
}

func testConnections(t *testing.T, in sdk) {
	withVariable := func(name string, prepare func(*site) (string, []string)) func(*site) (string, string) {
		return func(s *site) (string, string) {
			config, flags := prepare(s)
			return config, name + "=" + flags[1]
		}
	}
	for _, prepare := range []func(*site) (config, variable string){
		func(*site) (string, string) { return `authorization {token: "s3cret"}`, "NATS_TOKEN=s3cret" },
		func(s *site) (string, string) {
			context := s.write("ann.json", `{"user": "ann", "password": "p@ss w0rd", "token": "", "inbox_prefix": "ann"}`)
			return `authorization {user: ann, password: "p@ss w0rd"}`, "NATS_CONTEXT=" + context
		},
		func(s *site) (string, string) {
			user := newIdentity(s.t, nkeys.CreateUser)
			seed := s.write("user.nk", string(user.seed)+"\n")
			return fmt.Sprintf("authorization {users: [{nkey: %s}]}", user.public), "NATS_NKEY=" + seed
		},
		withVariable("NATS_CREDS", operatorMode),
		withVariable("NATS_CA", withTLS),
		withClientCertificate,
	} {
		s := newSite(t)
		config, variable := prepare(s)
		d := startNATS(s, 1, config)
		if strings.HasPrefix(variable, "NATS_TOKEN") {
			in.run(d.site, "bench").wait().exits(1, "cannot connect to NATS at "+d.url, "Authorization")
		}
		d.site = d.withEnv(variable)
		worker := in.run(d.site, "bench")
		eventually(t, "the worker to miss its queue", func() bool {
			return !worker.running() || strings.Contains(worker.stderr.String(), "waiting for the queue")
		})
		d.serve(d.write("count.yaml", countGraph("count", 1)))
		run := d.start("engine", "run", "count")
		eventually(t, "a run with "+variable, func() bool { return !run.running() || !worker.running() })
		if !worker.running() {
			t.Fatalf("%s: %s", variable, worker.wait())
		}
		run.wait().is(events.Done)
		worker.kill()
	}
}

// withClientCertificate also has the TLS handshake come first. One certificate serves as the authority and as both ends.
func withClientCertificate(s *site) (config, variable string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		s.t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	public, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		s.t.Fatal(err)
	}
	certFile := s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public})))
	keyFile := s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	context := encode(s.t, map[string]any{"ca": certFile, "cert": certFile, "key": keyFile, "tls_first": true})
	const tls = "tls {cert_file: %q, ca_file: %[1]q, key_file: %q, verify: true, handshake_first: true, timeout: 30}"
	return fmt.Sprintf(tls, certFile, keyFile), "NATS_CONTEXT=" + s.write("mutual.json", context)
}

// testAServerWithoutTLS checks that credentials are not sent in the clear instead.
func testAServerWithoutTLS(t *testing.T, in sdk) {
	d := startNATS(newSite(t), 1, "")
	_, flags := withTLS(d.site)
	for _, variable := range []string{"NATS_CA=" + flags[1], "NATS_URL=" + strings.Replace(d.url, "nats:", "tls:", 1)} {
		in.run(d.withEnv(variable), "bench").wait().exits(1, "cannot connect to NATS")
	}
}

// testAWorkerOnALeafNode has a state that fits no message, so that blobs cross the link both ways.
func testAWorkerOnALeafNode(t *testing.T, in sdk) {
	const server = "server_name: %s\nmax_payload: 64KB\njetstream {store_dir: %[1]s, domain: %[1]s}\nleafnodes {%s}"
	link := meshAddress()
	hub := startNATS(newSite(t), 1, fmt.Sprintf(server, "hub", fmt.Sprintf("listen: %q", link)))
	leaf := startNATS(newSite(t), 1, fmt.Sprintf(server, "leaf", fmt.Sprintf("remotes: [{url: %q}]", "nats://"+link)))
	hub.site = hub.withContext("hub", map[string]any{"url": hub.url, "jetstream_domain": "hub"})
	hub.serve(hub.write("job.yaml", fmt.Sprintf(protocolGraph, "job", "timeout: 30s")))
	in.run(leaf.withContext("edge", map[string]any{"url": leaf.url, "jetstream_domain": "hub"}), "worker")
	large := strings.Repeat("x", 200_000)
	hub.write("input.json", `{"do": "echo", "value": "`+large+`"}`)
	result := decode[events.Result](hub.engine("run", "job", "--input", "@input.json").ok())
	if encode(t, result.Values["out"]) != encode(t, []string{large}) {
		t.Error("the state did not come back whole")
	}
}

// countGraph has a queue of its own name.
func countGraph(name string, steps int) string {
	return fmt.Sprintf(`
name: %s
state: {n: {reducer: sum}}
nodes: {count: {queue: %[1]s}}
edges: [{from: START, to: count}, {from: count, to: [count, END], route: '"count" if state["n"] < %[2]d else END'}]
`, name, steps)
}
