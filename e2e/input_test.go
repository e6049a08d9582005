package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

const echoGraph = `# 回声
name: 回声
state:
  文本: &anything {}
  echo: *anything
  count: {type: integer}
nodes:
  复制:
    script: |
      return {"echo": [state.get("文本"), task.context]}
edges:
  - {from: START, to: 复制}
`

func (s *site) wantNoStore() {
	s.t.Helper()
	if _, err := os.Stat(s.data); !os.IsNotExist(err) {
		s.t.Fatalf("a store was made: %v", err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const input = "{\n  \"文本\": \"é 🌊\\r\\n\",\n  \"count\": 18446744073709551617\n}\n"
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(crlf(text))
			return encoded
		}
	}
	site := newSite(t)
	clean := site.withStdin(input).engine("run", site.write("clean.yaml", echoGraph), "--input", "-", "--context", `{"user": "al"}`).is(events.Done)
	wantJSON(t, clean.Values, `{"文本": "é 🌊\r\n", "count": 18446744073709551617, "echo": ["é 🌊\r\n", {"user": "al"}]}`)
	for name, save := range map[string]func(string) string{
		"BOM and CRLF": func(text string) string { return "\uFEFF" + crlf(text) },
		"UTF-16LE":     utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":     utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		got := site.withStdin(save(`{"user": "al"}`)).
			engine("--context", "-", "run", "--input", "@"+site.write(name+".json", save(input)), site.write(name+".yaml", save(echoGraph))).is(events.Done)
		wantJSON(t, []any{got.Version, got.Values}, encode(t, []any{clean.Version, clean.Values}))
	}
}

func TestAWrongCallExitsTwoAndWritesNothing(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	for name, content := range map[string]string{
		"echo.yaml":   echoGraph,
		"typo.yaml":   strings.Replace(echoGraph, "edges:", "edgse:", 1),
		"tabs.yaml":   "name: g\nnodes:\n\ta: {script: None}\n",
		"twice.yaml":  echoGraph + "name: other\n",
		"two.yaml":    echoGraph + "---\n" + echoGraph,
		"latin1.json": "{\n\"文本\": \"caf\xe9\"}",
		"other.yaml":  strings.Replace(echoGraph, "integer", "number", 1),
	} {
		site.write(name, content)
	}
	for _, c := range []struct{ line, mention string }{
		{"run typo.yaml", `typo.yaml:11:1: `},
		{"run tabs.yaml", "tabs.yaml:3:"},
		{"validate echo.yaml twice.yaml two.yaml", "twice.yaml:13:1"},
		{"deploy echo.yaml two.yaml", "two.yaml:13:"},
		{"deploy echo.yaml other.yaml", "both define"},
		{"run missing.yaml", "cannot read"},
		{"run missing", "neither a file nor deployed"},
		{`run echo.yaml --input {"cuont":1}`, `did you mean "count"`},
		{`run echo.yaml --input {"count":"1"}`, "integer"},
		{`run echo.yaml --input {"count":1,}`, "--input:1:11: not JSON"},
		{`run echo.yaml --input [1]`, "want a JSON object"},
		{"run echo.yaml --input @latin1.json", "latin1.json:2:11: the text is not valid UTF-8"},
		{"run echo.yaml --thread=", "1 to 256 bytes"},
		{"run echo.yaml --thread " + strings.Repeat("x", 257), "1 to 256 bytes"},
		{"run echo.yaml --data d --nats nats://127.0.0.1:1", "give one of them"},
		{"run echo.yaml --replicas 3", "need a NATS cluster"},
		{"run echo.yaml --if-busy wait", "enqueue, reject"},
		{"run echo.yaml --detach --stream", "give one of them"},
		{"memory put / k 1", "needs a namespace"},
		{"run", "GRAPH is missing"},
		{"rnu echo.yaml", `did you mean "run"`},
		{"resume t --interrupt 1", "give --value too"},
		{"migrate t echo.yaml --script stat", "--script:1:1"},
		{"prune --older-than 30", "a duration with a unit"},
		{"import echo.yaml", "echo.yaml:1"},
		{"memory put a k hello", `'"hello"'`},
	} {
		if out := site.engine(strings.Fields(c.line)...).exits(2, c.mention); out.stdout != "" {
			t.Errorf("it printed a result: %s", out)
		}
		site.wantNoStore()
	}
}

func TestCommandsOnAThreadMakeNoStore(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	site.write("echo.yaml", echoGraph)
	for _, line := range []string{
		"resume t", "resume --status failed", "update t --values {}", "cancel t", "signal t s", "migrate t echo.yaml",
		"delete t", "prune --older-than 1d", "memory get a k", "memory delete a k",
	} {
		site.engine(strings.Fields(line)...).exits(1, "no foldgraph store")
		site.wantNoStore()
	}
}

func TestAnyTextIsAThreadID(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("ask.yaml", `{name: ask, state: {id: {}, answer: {}}, nodes: {ask: {script: '{"id": task.thread, "answer": interrupt("\x1b[2J\u009b\x7f")}'}}, edges: [{from: START, to: ask}]}`)
	ids := []string{"a.b", "*", "用户 1", "../x@y", "-t", "\x1b]0;title\a\n"}
	answers := []string{"null", "false", "0", `""`, "-1", "[]"}
	for _, id := range ids {
		out := site.engine("run", graph, "--thread="+id)
		if out.is(events.Interrupted); strings.ContainsAny(out.stdout+out.stderr, "\x1b\a\u009b\x7f") {
			t.Fatalf("a control character reached the terminal: %q", out)
		}
	}
	if out := site.engine("__complete", "resume", "用").ok(); !strings.HasPrefix(out.stdout, "用户 1\task, interrupted\n:") {
		t.Errorf("completion: %s", out)
	}
	for i, id := range ids {
		wantJSON(t, site.engine("resume", "--value", answers[i], "--", id).is(events.Done).Values, fmt.Sprintf(`{"id": %s, "answer": %s}`, encode(t, id), answers[i]))
	}
	site.engine("resume", "a").exits(1, "unknown thread")
	site.engine("resume", "a.b", "--value", "1").exits(2, "no open interrupt")
}

func TestWhereTheStoreIs(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t, natstest.User("carol", nil))
	local := newSite(t)
	site := local.withEnv("NATS_URL="+server.URL(), "NATS_PASSWORD=carol")
	graph := site.write("echo.yaml", echoGraph)

	site.engine("run", graph).exits(1, "Authorization")
	site.engine("run", graph, "--thread", "remote", "--user", "carol", "--namespace", "team").is(events.Done)
	site.engine("resume", "remote", "--user", "carol").exits(1, "no foldgraph store")
	site.withEnv("NATS_USER=carol", "FOLDGRAPH_NAMESPACE=team").engine("resume", "remote").is(events.Done)
	site.engine("run", graph, "--thread", "near", "--data", "elsewhere").is(events.Done)
	local.withEnv("FOLDGRAPH_DATA=elsewhere").engine("resume", "near").is(events.Done)
	site.wantNoStore()
}

func TestUpdateAndSignal(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	graph := site.write("pay.yaml", `
name: pay
state: {price: {}, paid: {}}
interrupt_before: [quote]
nodes: {quote: {script: '{"price": 1}'}, wait: {signal: payment}}
edges: [{from: START, to: quote}, {from: quote, to: wait}]`)
	site.engine("run", graph, "--thread", "t").exits(0, "Stopped before quote").is(events.Interrupted)
	site.engine("update", "t", "--values", `{"prize": 2}`).exits(2, `"price"`)
	wantJSON(t, site.engine("update", "t", "--values", `{"price": 2}`, "--as-node", "quote").is(events.Interrupted).Next, `["wait"]`)

	engine := site.start("engine", "resume", "t")
	eventually(t, "the run to wait", func() bool { return site.state("t").Status == events.Running })
	site.engine("signal", "t", "paymnt").exits(2, `"payment"`)
	if out := site.engine("signal", "t", "payment", "--value", `{"paid": 2}`).ok(); out.stderr != "" {
		t.Errorf("a live process has the run, so there is nothing to warn of: %s", out)
	}
	wantJSON(t, engine.wait().is(events.Done).Values, `{"price": 2, "paid": 2}`)
}
