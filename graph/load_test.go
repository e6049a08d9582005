package graph

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/script"
)

var encodings = map[string]func(string) []byte{
	"UTF-8":          func(s string) []byte { return []byte(s) },
	"UTF-8 with BOM": func(s string) []byte { return []byte("\uFEFF" + s) },
	"CRLF":           func(s string) []byte { return []byte(strings.ReplaceAll(s, "\n", "\r\n")) },
	"CR":             func(s string) []byte { return []byte(strings.ReplaceAll(s, "\n", "\r")) },
	"UTF-16LE and CRLF": func(s string) []byte {
		return inUTF16(binary.LittleEndian, "\uFEFF"+strings.ReplaceAll(s, "\n", "\r\n"))
	},
	"UTF-16BE": func(s string) []byte { return inUTF16(binary.BigEndian, "\uFEFF"+s) },
}

func inUTF16(order binary.AppendByteOrder, s string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(s)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func validFiles(t testing.TB) []string {
	files, _ := filepath.Glob("testdata/valid/*.*")
	if len(files) == 0 {
		t.Fatal("no valid graphs")
	}
	return files
}

func load(t *testing.T, path string, options ...Option) *Graph {
	t.Helper()
	g, err := Load(path, options...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func parse(t *testing.T, text string) *Graph {
	t.Helper()
	g, err := Parse("g.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b *big.Int) bool { return a.Cmp(b) == 0 })); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// Threads name their graph by version, so these may never change.
const (
	reportVersion     = "8683a4c2e37bd7d6b6d34c1ced38b35c"
	everythingVersion = "ca4cfbb7a5013a067c44c4bd8c1bac8e"
)

func TestSpellingAndEncodingDoNotChangeTheVersion(t *testing.T) {
	for name, want := range map[string]string{
		"report.yaml": reportVersion, "report.json": reportVersion, "report-spelt-out.yaml": reportVersion,
		"everything.yaml": everythingVersion,
	} {
		file := filepath.Join("testdata", "valid", name)
		for encoding, encode := range encodings {
			g, err := Parse(file, encode(string(contentOf(t, file))))
			if err != nil {
				t.Fatalf("%s in %s: %v", name, encoding, err)
			}
			if g.Version != want {
				t.Errorf("%s in %s has version %s, want %s", name, encoding, g.Version, want)
			}
		}
	}
}

func TestMeaningChangesTheVersion(t *testing.T) {
	const file = "testdata/valid/everything.yaml"
	text := string(contentOf(t, file))
	seen := []string{load(t, file).Version}
	for old, next := range map[string]string{
		"reads: []": "", "ratio: 1.0": "ratio: 1", ", default: null": "", "key=len": "key=str", "task.thread": "task.id",
		`state["total"]`: "state", `== "timeout"`: "", "response: null, ": "", `"A"`: `"B"`, "value: 1": "value: 2",
		"input: {}, ": "", ", context: message": "", `"review" if`: `END if`, "queue: chores": "queue: jobs", `goto="nap"`: "goto=END",
	} {
		g, err := Parse(file, []byte(strings.Replace(text, old, next, 1)))
		if err != nil {
			t.Fatal(err)
		}
		if slices.Contains(seen, g.Version) {
			t.Errorf("changing %q to %q gives no new version", old, next)
		}
		seen = append(seen, g.Version)
	}
}

func TestFields(t *testing.T) {
	g := load(t, "testdata/valid/everything.yaml")
	total, _ := new(big.Int).SetString("123456789012345678901234567890", 10)
	for name, want := range map[string]events.Optional{
		"anything": {}, "best": {}, "longest": {}, "flag": events.Some(nil), "seen": events.Some([]any{}), "total": events.Some(total),
		"facts": events.Some(map[string]any{"country": "no", "day": "2026-01-31", "ratio": 1.0, "mask": int64(255)}),
	} {
		equal(t, g.Fields[name].Start, want)
	}
	longest, err := g.Fields["longest"].Reduce("zz", "abc")
	equal(t, []any{longest, err}, []any{"abc", nil})
}

func TestNodes(t *testing.T) {
	g := load(t, "testdata/valid/everything.yaml")
	for name, want := range map[string]Wait{
		"plan": {}, "stock": {}, "fetch": {}, "tell": {},
		"price":   {Kind: "queue", Name: "pricing", Remote: true},
		"nap":     {Kind: "sleep", Delay: 36 * time.Hour},
		"paid":    {Kind: "signal", Name: "payment", Signal: true},
		"review":  {Kind: "graph", Name: "review", Remote: true},
		"cleanup": {Kind: "graph", Name: "cleanup", Remote: true},
	} {
		equal(t, g.Nodes[name].Wait, want)
	}
	plan, price, fetch := g.Nodes["plan"], g.Nodes["price"], g.Nodes["fetch"].HTTP
	equal(t, [][]string{plan.Reads, plan.Writes, price.Reads}, [][]string{{}, {"notes"}, nil})
	equal(t, []any{plan.Attempts, price.Attempts, price.Backoff, price.Timeout}, []any{1, 3, time.Second, 36 * time.Hour})
	equal(t, []bool{price.InterruptBefore, price.InterruptAfter, plan.InterruptBefore}, []bool{true, true, false})
	equal(t, []any{fetch.Method, fetch.Accept, fetch.Headers["X-Version"]}, []any{"GET", []int{404, 410}, "2"})
	equal(t, g.Queues(), []string{"chores", "pricing"})
	equal(t, g.NeedsCode(), false)

	handles, err := price.OnError.When(map[string]any{"code": "timeout"})
	equal(t, []any{handles, err}, []any{true, nil})
	body, err := (*script.Script)(g.Nodes["tell"].Request).Eval(t.Context(), script.Env{State: events.Object{}, Task: &events.Task{}})
	equal(t, []any{body, err}, []any{true, nil})
}

func TestEdges(t *testing.T) {
	edges := load(t, "testdata/valid/everything.yaml").Edges
	var got []string
	for _, e := range edges {
		got = append(got, strings.Join(e.From, ",")+">"+strings.Join(e.To, ","))
	}
	equal(t, got, []string{"START>plan", "plan>price,stock", "price,stock>fetch", "price,stock>tell", "fetch,nap>paid", "paid>END,review"})
	equal(t, []bool{edges[3].Taken, edges[4].Taken, edges[5].Routed}, []bool{false, true, true})
	targets, err := edges[5].Route(events.Object{"flag": true})
	equal(t, []any{targets, err}, []any{events.Targets{{Node: "review"}}, nil})
}

func TestSchedules(t *testing.T) {
	triggers := load(t, "testdata/valid/everything.yaml").Triggers
	now := time.Date(2030, 1, 1, 2, 0, 3, 5, time.UTC)
	equal(t, triggers[3].Next(now), time.Date(2030, 1, 2, 1, 30, 0, 0, time.UTC))
	equal(t, triggers[4].Next(now), time.Date(2030, 1, 1, 2, 0, 10, 0, time.UTC))
}

func TestAPeriodMayBeInDays(t *testing.T) {
	g := parse(t, "name: g\nnodes: {a: {sleep: 2w}}\nedges: [{from: START, to: a}]\ntriggers: [{name: t, cron: '@every 1d'}]")
	equal(t, g.Nodes["a"].Wait.Delay, 14*24*time.Hour)
	equal(t, g.Triggers[0].Next(time.Date(2030, 1, 1, 2, 0, 0, 0, time.UTC)), time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC))
}

func TestNamesThatYAMLTakesForValues(t *testing.T) {
	g := parse(t, "name: 1.10\nnodes: {007: {script: None}, true: {script: null}}\nedges: [{from: START, to: [007, true]}]")
	equal(t, append([]string{g.Name}, g.Edges[0].To...), []string{"1.10", "007", "true"})
}

func TestFits(t *testing.T) {
	values := []any{nil, true, "1", int64(1), new(big.Int).Lsh(big.NewInt(1), 80), 2.0, 2.5, []any{}, map[string]any{}}
	for kind, want := range map[Type]string{
		"any": "xxxxxxxxx", "boolean": ".x.......", "string": "..x......", "integer": "...xxx...",
		"number": "...xxxx..", "list": ".......x.", "object": "........x",
	} {
		for i, v := range values {
			if got := kind.Fits(v); got != (want[i] == 'x') {
				t.Errorf("%s.Fits(%#v) = %v", kind, v, got)
			}
		}
	}
}

func TestLoadOfAMissingFile(t *testing.T) {
	_, err := Load("testdata/missing.yaml")
	equal(t, errors.Is(err, fs.ErrNotExist), true)
	wantError(t, err, "testdata/missing.yaml")
}

func TestMermaid(t *testing.T) {
	g := parse(t, `
name: g
interrupt_before: [end]
nodes:
  end: {queue: my_queue, on_error: 名字}
  名字: {script: None, goto: END, defer: true}
  "a\"] --> <b>#1;\n_%%`+"`"+`": {sleep: 1s}
edges:
  - {from: START, to: end}
  - {from: end, to: 名字, route: '[]'}
  - {from: [end, 名字], to: END, wait: taken}`)
	equal(t, g.Mermaid(), `flowchart TD
    graph_start([START])
    n1["a#34;#93; #45;#45;#62; #60;b#62;#35;1#59;#92;n#95;#37;#37;#96;<br>sleep 1s"]
    n2["end<br>queue my_queue<br>interrupt before"]
    n3["名字<br>deferred"]
    graph_end([END])
    graph_start --> n2
    n2 -.-> n3
    join3((taken))
    n2 --> join3
    n3 --> join3
    join3 --> graph_end
    n2 -. on error .-> n3
    n3 -. goto .-> graph_end
`)
}
