package script

import (
	"os"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestNumbersPrintAsInPython(t *testing.T) {
	cases, err := os.ReadFile("testdata/formats.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(cases)) {
		expression, want, _ := strings.Cut(line, "\t")
		if got, err := compile(t, Request, expression).Eval(t.Context(), Env{}); got != value(t, want) {
			t.Errorf("%s: got %q, %v; want %s", expression, got, err, want)
		}
	}
}

// digits spells A and B as two numbers that round to the float F.
var digits = strings.NewReplacer("<A>", "4.123456789012345678", "<B>", "4.123456789012345679", "<F>", "4.123456789012345").Replace

func evalWithDecimals(t *testing.T, text string, format1 bool) string {
	t.Helper()
	s := compile(t, Request, digits("a, b = state['a'], state['b']\n"+text))
	state := value(t, digits(`{"a": <A>, "b": <B>}`))
	if format1 {
		s, state = s.InFormat1(), events.Rounded(state)
	}
	got, err := s.Eval(t.Context(), Env{Input: state})
	if err != nil {
		t.Errorf("%s: %v", text, err)
	}
	return encode(t, got)
}

func TestADecimalKeepsItsDigitsUntilItIsComputedWith(t *testing.T) {
	for text, want := range map[string]string{
		`return [b, {"k": (a,)}, -a, +b, a or 1, <B>, dict(state)]`:              `[<B>,{"k":[<A>]},-<A>,<B>,<A>,<B>,{"a":<A>,"b":<B>}]`,
		`return [str(a), "%s %r" % (a, b), "{} {:>21}".format(a, b), str([a])]`:  `["<A>","<A> <B>","<A>  <B>","[<A>]"]`,
		`return [json.encode({"x": [a, 2e6]}), json.decode(json.encode(state))]`: `["{\"x\":[<A>,2000000.0]}",{"a":<A>,"b":<B>}]`,
		`return json.decode('[1.5, "<A>", "\\"", {"k": 1, "k": -<B>}]')`:         `[1.5,"<A>","\"",{"k":-<B>}]`,
		`return [json.decode("[<A>", default=[1.5]), json.decode("<A>")]`:        `[[1.5],<A>]`,
		`return [sorted([5, a, 1.5]), max(1, b), min([a, 9.5], key=abs)]`:        `[[1.5,<A>,5],<B>,<A>]`,
		`return sorted([(5.5, "x"), (a, "y"), (1, "z")], reverse=True)`:          `[[5.5,"x"],[<A>,"y"],[1,"z"]]`,
		`return sorted([{"p": 9}, {"p": a}], lambda row: [row["p"]])`:            `[{"p":<A>},{"p":9}]`,

		`return [a + 0, 0 + a, a * 1, 1.0 * a, a / 1, a - b, 9 // a, a % 5, sum([a])]`: `[<F>,<F>,<F>,<F>,<F>,0.0,2.0,<F>,<F>]`,
		"a += 0\nb %= 5\nreturn [a, b]": `[<F>,<F>]`,
		`return [float(a), int(a), abs(a), round(a, 2), math.floor(a), math.pow(a, 1), type(a), bool(a)]`:            `[<F>,4,<F>,4.12,4,<F>,"float",true]`,
		`return ["%.2f %d" % (a, a), "{:.3f}".format(a)]`:                                                            `["4.12 4","4.123"]`,
		`return [a > 4, 4.5 > a, a == <F>, <F> != a, a <= b, [a] == [<F>], (1, a) < (1, 5), {"k": <F>} == {"k": a}]`: `[true,true,true,false,true,true,true,true]`,
		`return [a in [<F>], <F> not in (a,), {a: 1}[a], a == None, a != "x"]`:                                       `[true,false,1,false,true]`,
	} {
		if got := evalWithDecimals(t, text, false); got != digits(want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, digits(want))
		}
	}
}

func TestFormat1PrintsAndParsesAsItDid(t *testing.T) {
	const text = `x = 1250000.75
return [str(x), repr([x]), "%s %g" % (x, x), "{}".format(x), json.encode(x), json.decode("<A>"), <A>, a]`
	const want = `["1.25000075e+06","[1.25000075e+06]","1.25000075e+06 1.25000075e+06","1.25000075e+06","1.25000075e+06",<F>,<F>,<F>]`
	if got := evalWithDecimals(t, text, true); got != digits(want) {
		t.Errorf("got %s", got)
	}
}

func TestABodyKeepsTheOrderOfItsDicts(t *testing.T) {
	s := compile(t, Request, `{"z": [{"reasoning": 1, "answer": 2}], "a": dict(y=state["o"], x={})}`)
	body, err := s.Body(t.Context(), Env{State: sample(t)})
	const want = `{"z":[{"reasoning":1,"answer":2}],"a":{"y":{"a":1,"b":2},"x":{}}}`
	if got := encode(t, body); got != want || err != nil || events.JSONSize(body) != len(want) {
		t.Errorf("got %s, %v, of the size %d", got, err, events.JSONSize(body))
	}
}

func TestWideFormatsAreRefused(t *testing.T) {
	for _, text := range []string{
		`"%999999999999999999999d" % 1`, `"%*d" % (1 << 30, 1)`, `"{:.99999f}".format(1)`, `("{0:9999}" * 9999).format(1)`,
		`("%(a)9999s" * 9999) % {"a": 1}`,
	} {
		if _, err := compile(t, Request, text).Eval(t.Context(), Env{}); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// The heap cannot tell what a call holds from what its neighbours allocate
// meanwhile. So it must not judge a script that the fold runs, even one that does hold this much.
func TestWhatTheFoldRunsIsNotJudgedByTheHeap(t *testing.T) {
	const hoard = "held = ['a' * (1 << 20) for i in range(350)]\n"
	if got, err := compile(t, Reducer, hoard+"return old + new").Reduce(int64(1), int64(2)); got != int64(3) {
		t.Errorf("the reducer gave %v, %v", got, err)
	}
	if got, err := compile(t, Router, hoard+"return END").Route(sample(t)); len(got) != 1 {
		t.Errorf("the router gave %v, %v", got, err)
	}
	if got, err := compile(t, When, hoard+"return True").Test(nil); !got {
		t.Errorf("the condition gave %v, %v", got, err)
	}
	_, err := compile(t, Reducer, forever+"s = 'a' * (1 << 20)").Reduce(nil, nil)
	wantFailure(t, err, events.ReducerError, "million steps")
}
