package script

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
)

const (
	forever = "while True:\n  "
	shared  = "a = [1]\nfor i in range(90):\n  a = [a, a]\n"
)

// runaways would each run for hours, or take all memory.
var runaways = []string{
	forever + "pass",
	forever + "len('a')",
	forever + "emit(1)",
	forever + "x = {'a': [1]}",
	forever + "x = sorted(range(1000))",
	forever + "x = round(1.5, 300)",
	"def f():\n  return f()\nf()",
	"def f(x):\n  return sorted([1], key=f)\nf(1)",
	"def f(n):\n  return f(n - 1) + f(n - 1) if n else 1\nf(90)",

	`"x" * 1000000000`, `1000000000 * [0]`, `(1, 2) * (1 << 29)`, "d = {'a': [0]}\nd['a'] *= 500000000",
	`list(range(1 << 40))`, `sorted(range(1 << 30))`, `set(range(1 << 24))`, `max(range(1 << 40))`, `sum(range(1 << 40))`,
	`enumerate(range(1 << 30))`, `zip(range(1 << 30), range(1 << 30))`, `print(*range(1 << 30))`,
	`[].extend(range(1 << 30))`, "l = []\nl += range(1 << 30)", "f = list\nf(range(1 << 30))",
	`[i for i in range(1 << 40)]`, `[{} for i in range(1 << 40)]`, `{i: i for i in range(1 << 40)}`,
	`sorted([range(1 << 30)], key=list)`,

	"s = 'x'\n" + forever + "s += s",
	"s = 'x'\n" + forever + "s += 'x'",
	"s = 'x'\n" + forever + "s = '%s%s' % (s, s)",
	"s = 'x'\n" + forever + "s = '{0}{0}{0}'.format(s)",
	"s = 'xx'\n" + forever + "s = s.replace('x', s)",
	"s = 'x'\n" + forever + "s = s.join([s] * 100)",
	"s = '\"'\n" + forever + "s = json.encode(s)",
	"l = [1]\n" + forever + "l = l + l",
	"l = [1]\n" + forever + "l.extend(l)",
	"l = []\n" + forever + "l.append({})",
	"l = []\n" + forever + "l.insert(0, 1)",
	"l, big = [], [0] * 100000\n" + forever + "l.append(big[:])",
	"l = list(range(100000))\n" + forever + "-1 in l",
	"d = {}\n" + forever + "d[len(d)] = 1",
	"n = 3\n" + forever + "n *= n",
	"n = 3\n" + forever + "n <<= 500",
	`int("9" * 10000000)`,

	shared + "str(a)", shared + "json.encode(a)", shared + "fail(a)", shared + "'%s' % (a,)", shared + "a == a[:]", shared + "a in [a[:]]",
	"t = ()\n" + forever + "t = (t, t)",
	"l = []\nfor i in range(100000):\n  l = [l]\nstr(l)",
	`json.decode("[" * 10000000)`,
}

// spent leaves a script a fiftieth of its steps, which keeps the test short.
func spent(s *Script) *events.Error {
	r := s.begin(context.Background(), Env{})
	defer r.end()
	r.thread.Steps = maxSteps - maxSteps/50
	_, failure := r.call(r.parameters()...)
	return failure
}

func TestRunawaysAreRefused(t *testing.T) {
	for _, text := range runaways {
		if failure := spent(compile(t, Node, text)); failure == nil || !strings.Contains(failure.Message, "limit") {
			t.Errorf("%q: got %v, want a refusal that names a limit", text, failure)
		}
	}
}

func TestMemoryThatIsHeldIsBoundedAndGarbageIsNot(t *testing.T) {
	kept := compile(t, Node, "l = []\n"+forever+"l.append('x' * 1000000)")
	wantFailure(t, kept.Run(t.Context(), Env{}).Error, events.TooLarge, "memory limit of 256 MiB")
	if write := compile(t, Node, "for i in range(600):\n  s = 'x' * 1000000").Run(t.Context(), Env{}); write.Error != nil {
		t.Error(write.Error)
	}
}

func TestTheBudgetAllowsRealWork(t *testing.T) {
	// A fiftieth of four million iterations, on a fiftieth of the steps.
	if failure := spent(compile(t, Node, "total = 0\nfor i in range(80000):\n  total += i * i % 7")); failure != nil {
		t.Error(failure)
	}
}

func TestTheContextStopsAScript(t *testing.T) {
	s := compile(t, Node, "emit(1)\n"+forever+"pass")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantFailure(t, s.Run(ctx, Env{Emit: func(any) { cancel() }}).Error, events.NodeError, "context canceled")

	ctx, cancel = context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	wantFailure(t, s.Run(ctx, Env{}).Error, events.Timeout, "timeout")

	if write := compile(t, Node, "None").Run(t.Context(), Env{}); write.Error != nil {
		t.Errorf("the next call failed too: %v", write.Error)
	}
}

// takenSlots never gives a slot.
type takenSlots struct{}

func (takenSlots) AcquireSlot(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestALargeValueIsCopiedOnlyWithASlot(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop() // so a call that would wait fails
	large := map[string]any{"items": make([]any, lightBytes/itemBytes)}
	halves := map[string]any{"a": make([]any, lightBytes/itemBytes/2), "b": make([]any, lightBytes/itemBytes/2)}
	small := map[string]any{"items": []any{strings.Repeat("x", 2*lightBytes)}}
	for _, c := range []struct {
		text  string
		env   Env
		waits bool
	}{
		{`state["items"]`, Env{Input: large}, true},
		{`state.get("items", [])`, Env{Input: large}, true},
		{`dict(state)`, Env{Input: large}, true},
		{`state`, Env{Input: large["items"]}, true},
		{`state["a"]`, Env{Input: halves}, false},
		{`[state["a"], state["b"]]`, Env{Input: halves}, true},
		{`state.keys()`, Env{Input: large}, false},
		{`state["items"]`, Env{Input: small}, false},
		{`reply["items"]`, Env{Value: large}, true},
		{`task.context`, Env{Task: &events.Task{Context: large}}, true},
		{`task.id`, Env{Task: &events.Task{Context: large}}, false},
	} {
		c.env.Slots = takenSlots{}
		if failure := compile(t, Response, `{"n": len(`+c.text+`)}`).Run(stopped, c.env).Error; (failure != nil) != c.waits {
			t.Errorf("%s: got %v, want it to wait: %t", c.text, failure, c.waits)
		}
	}
}

// BenchmarkRunaways measures how long each takes to be refused, on the whole budget.
func BenchmarkRunaways(b *testing.B) {
	for _, text := range runaways {
		b.Run(text, func(b *testing.B) {
			s := compile(b, Node, text)
			for b.Loop() {
				if s.Run(b.Context(), Env{}).Error == nil {
					b.Fatal("it was not refused")
				}
			}
		})
	}
}
