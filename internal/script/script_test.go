package script

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

func compile(t testing.TB, role Role, text string) *Script {
	t.Helper()
	s, faults := Compile(Source{Text: text, File: "g.yaml"}, role)
	if faults != nil {
		t.Fatalf("compile %q: %v", text, faults)
	}
	return s
}

func value(t testing.TB, text string) any {
	t.Helper()
	v, err := events.ParseValue([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func encode[T any](t testing.TB, v T) string {
	t.Helper()
	data, err := events.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func sample(t testing.TB) events.Object {
	return value(t, `{"n": 1, "o": {"b": 2, "a": 1}, "l": [1, 2]}`).(map[string]any)
}

func wantFailure(t *testing.T, err error, code events.Code, part string) {
	t.Helper()
	failure, _ := errors.AsType[*events.Error](err)
	if failure == nil || failure.Code != code || !strings.Contains(failure.Message, part) {
		t.Errorf("got %#v, want %s with %q", failure, code, part)
	}
}

func TestValues(t *testing.T) {
	const whole = `{"l":[1,2],"n":1,"o":{"a":1,"b":2}}`
	for text, want := range map[string]string{
		"# why\n[\n  1,  # one\n  (2, 3),\n]\n":   `[1,[2,3]]`,
		"1 if False\nelse 2":                      `2`,
		"1\n+ 2":                                  `3`,
		"x = '''a\n  b'''\nreturn x":              `"a\n  b"`,
		"\n\t\tx = '''a\nb'''\n\t\treturn x\n\t":  `"a\nb"`,
		"x = 1\r\nreturn x\r\n":                   `1`,
		"i = 0\nwhile i < 3:\n  i += 1\nreturn i": `3`,
		"def f(n, by=1):\n  return n * f(n - by) if n else 1\nreturn f(25)": `15511210043330985984000000`,
		"a = [1]\nb = a\nb += (2,)\nb *= 2\nreturn [a, b]":                  `[[1,2],[1,2,1,2]]`,
		"a = {}\nb = a\nb |= {'k': 'x'}\nb['k'] += 'y'\nreturn a":           `{"k":"xy"}`,
		"a, [b, c] = 1, (2, 3)\nreturn '%d%s' % (a, b) + 'x' * c + 'y'":     `"12xxxy"`,
		"sorted(set([3, 1]) | set([2]) - set([2]))":                         `[1,3]`,
		"[1.0, 2 * 0.5, 1 << 70, -7 // 2, 7 % 4, 'abc'[::-1]]":              `[1.0,1.0,1180591620717411303424,-4,3,"cba"]`,

		"state": whole, "dict(state)": whole, "dict(**state)": whole, "json.decode(json.encode(state))": whole,
		"['n' in state, 'x' in state, 1 not in state, len(state), bool(state)]": `[true,false,true,3,true]`,
		"[state.get('n'), state.get('x'), state.get('x', 5)]":                   `[1,null,5]`,
		"[[k for k in state], state.keys(), list(state['o'])]":                  `[["l","n","o"],["l","n","o"],["a","b"]]`,
		"[state.items()[1], state.values()[1], type(state)]":                    `[["n",1],1,"dict"]`,
		"[(state | {'n': 2})['n'], ({'n': 2} | state)['n']]":                    `[2,1]`,
		"s = state\nreturn [s == dict(state), dict(s) == s, s in [dict(s)]]":    `[true,true,true]`,
		"state = dict(state)\nstate['n'] += 1\nreturn state['n']":               `2`,
		"(lambda s: s['n'] + state['n'])(state)":                                `2`,

		"[sum([]), sum([1, 2.5]), sum([True, True]), sum([[1]], [0]), sum(range(4), start=1)]":  `[0,3.5,2,[0,1],7]`,
		"[round(0.5), round(1.5), round(-2.5), round(7)]":                                       `[0,2,-2,7]`,
		"[round(2.675, 2), round(0.125, 2), round(2.5, 0), round(1250, -2), round(-151.0, -2)]": `[2.67,0.12,2.0,1200,-200.0]`,
		`json.decode(json.encode("\x7f\\x7f")) == "\x7f\\x7f"`:                                  `true`,
		"x = 1\nfor i in range(50):\n  x = [x]\nreturn x == json.decode(json.encode(x))":        `true`,
		"math.sqrt(4)": `2.0`,
	} {
		got, err := compile(t, Request, text).Eval(t.Context(), Env{State: sample(t)})
		if err != nil || encode(t, got) != want {
			t.Errorf("%q: got %s, %v; want %s", text, encode(t, got), err, want)
		}
	}
}

func TestNodeResults(t *testing.T) {
	for text, want := range map[string]string{
		`None`:                  `{"update":{}}`,
		`print("unseen")`:       `{"update":{}}`,
		`{"l": Overwrite([1])}`: `{"update":{"l":{"__overwrite__":[1]}}}`,
		`Command(update={"n": 2}, goto=["a", "__end__", Send("w", None)])`: `{"update":{"n":2},"goto":["a","END",{"node":"w","input":null}]}`,
		`Command(goto=Send("w", arg=state["o"]))`:                          `{"update":{},"goto":[{"node":"w","input":{"a":1,"b":2}}]}`,
	} {
		if got := encode(t, compile(t, Node, text).Run(t.Context(), Env{State: sample(t)})); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestNodeFailures(t *testing.T) {
	for _, c := range []struct {
		text string
		code events.Code
		part string
	}{
		{`[1]`, events.BadValue, "not a value of type list"},
		{`Command(update=1)`, events.BadValue, "update of a Command"},
		{`Command(goto=1)`, events.BadRoute, "type int"},
		{`{"a": [float("nan")]}`, events.BadValue, `nan (at ["a"][0])`},
		{`{"a": {1: 2}}`, events.BadValue, "str(key)"},
		{`{"a": "é"[:1]}`, events.BadValue, "UTF-8"},
		{`{"a": len}`, events.BadValue, "builtin_function"},
		{`{"a": set()}`, events.BadValue, "sorted(x)"},
		{"a = []\na.append(a)\nreturn {'a': a}", events.BadValue, "hold themselves"},
		{"a = ['x' * 300]\nfor i in range(150):\n  a = [a]\nb = a\nfor i in range(60):\n  b = [b]\nreturn {'a': a, 'b': b}", events.BadValue, "deeper"},
		{`interrupt(len)`, events.BadValue, "g.yaml:1:10"},
		{`emit(len)`, events.BadValue, "emit"},
		{`{"a": "x" * (17 << 20)}`, events.TooLarge, "16 MiB"},
		{"a = [1]\nfor i in range(90):\n  a = [a, a]\nreturn {'a': a}", events.TooLarge, "16 MiB"},
		{"def f():\n  fail('no ' + 'é'[:1])\nf()", events.NodeError, "g.yaml:2:7: fail: no \uFFFD"},
		{"x = 1\nreturn x + 'a'", events.NodeError, "g.yaml:2:10: unknown binary op: int + string; write str(x)"},
		{`state["x"]`, events.NodeError, `key "x" not in dict; where`},
		{`state["n"] = 2`, events.NodeError, "read-only"},
		{`state["l"].append(2)`, events.NodeError, "read-only"},
		{"l = state['l']\nl += [1]", events.NodeError, "read-only"},
		{`state.update(n=2)`, events.NodeError, "read-only"},
		{`task.context["a"] = 1`, events.NodeError, "read-only"},
		{`state.foo`, events.NodeError, `x["key"]`},
		{`"%.2y" % 1.0`, events.NodeError, "write %% for a percent sign"},
		{`"{:.2f}".format("1.0")`, events.NodeError, "does not fit a value of type string"},
		{`[2, 1].sort()`, events.NodeError, "sorted(items)"},
		{`[c for c in "ab"]`, events.NodeError, "codepoints"},
		{`list("ab")`, events.NodeError, "codepoints"},
		{`max([], default=0)`, events.NodeError, "if items else default"},
		{`enumerate([], start=1)`, events.NodeError, "by position"},
		{`"a".split(maxsplit=1)`, events.NodeError, "by position"},
		{`json.dumps(1)`, events.NodeError, "json.encode"},
		{`interrupt(1, expires="soon")`, events.NodeError, "a duration with a unit"},
		{`memory.get("a", "b")`, events.NodeError, "no memory store"},
	} {
		t.Run(c.text, func(t *testing.T) {
			wantFailure(t, compile(t, Node, c.text).Run(t.Context(), Env{State: sample(t)}).Error, c.code, c.part)
		})
	}
}

func TestSendInputIsTheState(t *testing.T) {
	s := compile(t, Node, `{"got": state}`)
	for _, input := range []string{`null`, `"text"`, `[1]`, `{"a":1}`} {
		if got := encode(t, s.Run(t.Context(), Env{Input: value(t, input)}).Update["got"]); got != input {
			t.Errorf("got %s, want %s", got, input)
		}
	}
}

func TestTaskAndEmit(t *testing.T) {
	var chunks []any
	s := compile(t, Node, "emit({'t': 1})\nreturn {'t': [task.id, task.thread, task.step, task.attempt, task.time, task.context, task.answered_by]}")
	task := &events.Task{ID: "id", Thread: "t1", Step: 2, Attempt: 3, Time: 1000}
	write := s.Run(t.Context(), Env{Task: task, Emit: func(chunk any) { chunks = append(chunks, chunk) }})
	if got, want := encode(t, write.Update), `{"t":["id","t1",2,3,"1970-01-01T00:00:01.000Z",{},null]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := encode(t, chunks); got != `[{"t":1}]` {
		t.Errorf("emitted %s", got)
	}
}

func TestInterruptsAreAnsweredInOrder(t *testing.T) {
	s := compile(t, Node, `{"got": [interrupt(None), interrupt("second", expires="1d12h", default=False)]}`)
	run := func(answers ...any) *events.Write {
		return s.Run(t.Context(), Env{Task: &events.Task{Answers: answers}})
	}
	if got := encode(t, run()); got != `{"interrupt":null}` {
		t.Errorf("with no answer: %s", got)
	}
	earliest := events.TimeOf(time.Now()).Add(36 * time.Hour)
	second := run(nil)
	latest := events.TimeOf(time.Now()).Add(36 * time.Hour)
	if second.Interrupt.Value != "second" || second.Default != false || second.Expires < earliest || second.Expires > latest {
		t.Errorf("with one answer: %s", encode(t, second))
	}
	if got := encode(t, run(nil, "yes")); got != `{"update":{"got":[null,"yes"]}}` {
		t.Errorf("with both answers: %s", got)
	}
}

func TestRoute(t *testing.T) {
	for text, want := range map[string]string{
		`None`: `[]`, `[]`: `[]`, `END`: `["END"]`, `"__end__"`: `["END"]`, `("a", "b", "a")`: `["a","b"]`,
		`[Send("w", i) for i in state["l"] + [2]]`: `[{"node":"w","input":1},{"node":"w","input":2},{"node":"w","input":2}]`,
	} {
		got, err := compile(t, Router, text).Route(sample(t))
		if err != nil || encode(t, got) != want {
			t.Errorf("%s: got %s, %v; want %s", text, encode(t, got), err, want)
		}
	}
	for text, code := range map[string]events.Code{
		`1`: events.BadRoute, `True`: events.BadRoute, `[["a"]]`: events.BadRoute, `[None]`: events.BadRoute,
		`Send(1, 1)`: events.BadRoute, `Command()`: events.BadRoute, `Send("w", len)`: events.BadValue,
		`1 // 0`: events.NodeError, `[Send("w", 1)] * 100001`: events.TooLarge,
	} {
		_, err := compile(t, Router, text).Route(sample(t))
		wantFailure(t, err, code, "g.yaml:1:")
	}
	targets, err := compile(t, Router, `[Send("w", {"i": i, "name": "n%d" % i}) for i in range(100000)]`).Route(sample(t))
	if err != nil || len(targets) != events.MaxTasks {
		t.Errorf("the widest fan-out gave %d targets, %v", len(targets), err)
	}
}

func TestReducerChangesOnlyItsCopies(t *testing.T) {
	old, next := value(t, `[{"n":1}]`), value(t, `[2]`)
	got, err := compile(t, Reducer, "old[0]['n'] += 1\nold.append(new.pop())\nreturn old").Reduce(old, next)
	if all := encode(t, []any{got, old, next}); err != nil || all != `[[{"n":2},2],[{"n":1}],[2]]` {
		t.Errorf("result, old and new are %s, %v", all, err)
	}
	_, err = compile(t, Reducer, "old + 1").Reduce(old, next)
	wantFailure(t, err, events.ReducerError, "g.yaml:1:5")
}

func TestOtherRoles(t *testing.T) {
	if yes, err := compile(t, When, `error["body"]`).Test(map[string]any{"body": "declined"}); !yes || err != nil {
		t.Errorf("when: %v, %v", yes, err)
	}
	if got, err := compile(t, Trigger, `"order-%s" % message["n"]`).Eval(t.Context(), Env{Value: value(t, `{"n":7}`)}); got != "order-7" {
		t.Errorf("trigger: %v, %v", got, err)
	}
	got, err := compile(t, Migrate, "state['m'] = state.pop('n')\nreturn state").Eval(t.Context(), Env{State: events.Object{"n": true}})
	if encode(t, got) != `{"m":true}` {
		t.Errorf("migrate: %v, %v", got, err)
	}
	write := compile(t, Response, `{"n": state["n"] + reply}`).Run(t.Context(), Env{State: sample(t), Value: int64(2)})
	if got := encode(t, write); got != `{"update":{"n":3}}` {
		t.Errorf("response: %s", got)
	}
}

// spyMemory notes the calls that it gets.
type spyMemory struct{ calls []string }

func (m *spyMemory) note(parts ...any) { m.calls = append(m.calls, fmt.Sprintf("%q", parts)) }

func (m *spyMemory) Put(_ context.Context, ns any, key string, value any, text string) error {
	m.note("put", ns, key, value, text)
	return nil
}

func (m *spyMemory) Get(_ context.Context, ns any, key string) (any, error) {
	m.note("get", ns, key)
	return "kept", nil
}

func (m *spyMemory) Search(_ context.Context, ns any, query string, filter map[string]any, limit int) ([]any, error) {
	m.note("search", ns, query, filter, fmt.Sprint(limit))
	return nil, nil
}

func (*spyMemory) Delete(context.Context, any, string) error { return errors.New("it is down") }

func TestMemoryCalls(t *testing.T) {
	spy := new(spyMemory)
	write := compile(t, Node, `
memory.put("a/b", "k", memory.get(("a/b",), "k"), text=None)
for item in memory.search("", filter={"x": "y"}):
    fail(item)
memory.delete(["a"], "k")`).Run(t.Context(), Env{Memory: spy})
	wantFailure(t, write.Error, events.NodeError, "g.yaml:5:14: memory.delete: it is down")
	want := `["get" ["a/b"] "k"] ["put" "a/b" "k" "kept" ""] ["search" "" "" map["x":"y"] "5"]`
	if got := strings.Join(spy.calls, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkCounter(b *testing.B) {
	s := compile(b, Node, `return {"n": state["n"] + 1}`)
	env := Env{State: sample(b), Task: new(events.Task)}
	b.ReportAllocs()
	for b.Loop() {
		s.Run(b.Context(), env)
	}
}

func TestASendTaskIsToldThatItSeesOnlyItsInput(t *testing.T) {
	write := compile(t, Node, `state["topics"]`).Run(t.Context(), Env{Input: map[string]any{"topic": "a"}})
	wantFailure(t, write.Error, events.NodeError, "only its input")
}
