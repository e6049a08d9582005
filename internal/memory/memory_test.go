package memory

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestRevisionsRecordWhoWroteThem(t *testing.T) {
	t.Parallel()
	m, ctx := open(t, natstest.Store(t), nil), t.Context()
	task, admin := Writer{Thread: "t1", Task: "abc-0"}, Writer{Actor: "admin", Reason: "asked to"}
	first := mustPut(t, m, alice, "prefs", "short", PutOptions{Writer: task})
	second := mustPut(t, m, alice, "prefs", "long", PutOptions{Writer: admin, Text: "length"})
	equal(t, second.CreatedAt, first.CreatedAt)
	got, err := m.Get(ctx, alice, "prefs")
	succeed(t, err)
	equal(t, got, second)

	for _, want := range []bool{true, false} {
		existed, err := m.Delete(ctx, alice, "prefs", DeleteOptions{Writer: admin})
		succeed(t, err)
		equal(t, existed, want)
	}
	_, err = m.Get(ctx, alice, "prefs")
	failed(t, err, ErrNotFound, `"prefs" in users/alice`)
	mustPut(t, m, alice, "prefs", nil)

	for limit, want := range map[int][]string{
		0: {"4 <nil> false {   }", "3 <nil> true {  admin asked to}", "2 <nil> false {  admin asked to}", "1 <nil> false {t1 abc-0  }"},
		1: {"4 <nil> false {   }"},
	} {
		history, err := m.History(ctx, alice, "prefs", limit)
		succeed(t, err)
		var lines []string
		for _, item := range history {
			lines = append(lines, fmt.Sprintf("%d %v %t %v", item.Revision, item.Value, item.Deleted, item.Writer))
		}
		equal(t, lines, want)
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	type prefs struct {
		Topics []string `json:"topics"`
	}
	values := map[string]any{`{"topics":["oil"]}`: prefs{[]string{"oil"}}, `{"n":[1,2]}`: object{"n": []int{1, 2}}}
	deep := strings.Repeat("[", events.MaxDepth) + strings.Repeat("]", events.MaxDepth)
	for _, text := range []string{`null`, `false`, `""`, `[]`, `{}`, `1.0`, `123456789012345678901234567890`, `"<中\u0000>"`, deep} {
		values[text] = parse(t, text)
	}
	for want, value := range values {
		mustPut(t, m, alice, "k", value)
		item, err := m.Get(t.Context(), alice, "k")
		succeed(t, err)
		got, err := events.Marshal(item.Value)
		succeed(t, err)
		equal(t, string(got), want)
	}
}

func TestItemJSON(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	m.now = func() events.Time { return 1000 }
	mustPut(t, m, alice, "k", nil, PutOptions{Vector: []float32{1, 0}, TTL: time.Second, Writer: Writer{Actor: "me"}})
	got, err := events.Marshal(mustSearch(t, m, alice, Query{Vector: []float32{0, 1}}))
	succeed(t, err)
	equal(t, string(got), `{"items":[{"namespace":["users","alice"],"key":"k","value":null,"revision":1,"score":0,`+
		`"created_at":"1970-01-01T00:00:01.000Z","updated_at":"1970-01-01T00:00:01.000Z",`+
		`"expires_at":"1970-01-01T00:00:02.000Z","writer":{"actor":"me"}}],"ranking":"cosine"}`)
}

func TestReadingCreatesNothing(t *testing.T) {
	t.Parallel()
	store, ctx := natstest.Store(t), t.Context()
	m := open(t, store, nil)
	_, err := m.Get(ctx, alice, "k")
	failed(t, err, ErrNotFound, "no item")
	_, err = m.History(ctx, alice, "k", 0)
	failed(t, err, ErrNotFound, "no item")
	_, err = m.Delete(ctx, alice, "k", DeleteOptions{})
	succeed(t, err)
	equal(t, keys(mustSearch(t, m, nil, Query{Text: "anything"})), "")
	if _, err := store.JetStream().Stream(ctx, streamName); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for the stream gave %v", err)
	}
}

func TestCompareAndSet(t *testing.T) {
	t.Parallel()
	m, ctx := open(t, natstest.Store(t), nil), t.Context()
	put := func(revision int64) error {
		_, err := m.Put(ctx, alice, "k", revision, PutOptions{IfRevision: &revision})
		return err
	}
	failed(t, put(1), ErrConflict, "no such item")
	succeed(t, put(0))
	failed(t, put(0), ErrConflict, "at revision 1")
	succeed(t, put(1))
	_, err := m.Delete(ctx, alice, "k", DeleteOptions{IfRevision: new(int64(1))})
	failed(t, err, ErrConflict, "at revision 2")
	_, err = m.Delete(ctx, alice, "k", DeleteOptions{IfRevision: new(int64(2))})
	succeed(t, err)
	succeed(t, put(0))
	failed(t, put(1), ErrConflict, "at revision 4")
}

func TestTimeToLive(t *testing.T) {
	t.Parallel()
	m, now := open(t, natstest.Store(t), nil), events.Time(1000)
	m.now = func() events.Time { return now }
	mustPut(t, m, alice, "brief", 1)
	mustPut(t, m, alice, "brief", 2, PutOptions{TTL: time.Second})
	mustPut(t, m, alice, "kept", 1, PutOptions{TTL: time.Second})
	mustPut(t, m, alice, "kept", 2)
	mustPut(t, m, bob, "note", 1, PutOptions{TTL: time.Second})
	now += 999
	equal(t, keys(mustSearch(t, m, nil, Query{})), "brief kept note")
	now++
	equal(t, keys(mustSearch(t, m, nil, Query{})), "kept")
	_, err := m.Get(t.Context(), alice, "brief")
	failed(t, err, ErrNotFound, "no item")
	spaces, err := m.Namespaces(t.Context(), NamespaceQuery{})
	succeed(t, err)
	equal(t, spaces, []Namespace{alice})
	equal(t, mustPut(t, m, alice, "brief", 3, PutOptions{IfRevision: new(int64(0))}).CreatedAt, now)
}

func TestLargeItems(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	m := open(t, store, nil)
	largest := strings.Repeat("x", events.MaxValueBytes-len(`""`))
	mustPut(t, m, bob, "largest", largest)
	item, err := m.Get(t.Context(), bob, "largest")
	succeed(t, err)
	equal(t, item.Value == largest, true)
	_, err = m.Put(t.Context(), bob, "too large", largest+"x", PutOptions{})
	failed(t, err, ErrWrongCall, "limit of 16 MiB")

	report := object{"kind": "report", "body": strings.Repeat(" ", 600<<10) + "needle"}
	mustPut(t, m, alice, "a", report)
	before := streamEnd(t, m)
	mustPut(t, m, alice, "a", report)
	equal(t, streamEnd(t, m), before+1) // the blob is not stored again
	mustPut(t, m, alice, "b", report)
	equal(t, keys(mustSearch(t, open(t, store, nil), alice, Query{Text: "needle", Filter: object{"kind": "report"}})), "a b")
}

func TestWrongPutsStoreNothing(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), &topics{model: "small"})
	mustPut(t, m, alice, "first", "soup")
	before, nan := streamEnd(t, m), float32(math.NaN())
	for words, p := range map[string]put{
		"needs a namespace": {nil, "k", 1, PutOptions{}},
		"needs a key":       {alice, "", 1, PutOptions{}},
		"key \"\\xff\"":     {alice, "\xff", 1, PutOptions{}},
		"segment \"\\xff\"": {Namespace{"\xff"}, "k", 1, PutOptions{}},
		"limit of 16 KiB":   {alice, strings.Repeat("k", 20_000), 1, PutOptions{}},
		"NaN":               {alice, "k", math.NaN(), PutOptions{}},
		"not JSON":          {alice, "k", make(chan int), PutOptions{}},
		"text is not valid": {alice, "k", 1, PutOptions{Text: "\xff"}},
		"time to live":      {alice, "k", 1, PutOptions{TTL: -1}},
		"all zeros":         {alice, "k", 1, PutOptions{Vector: []float32{0, 0, 0}}},
		"not finite":        {alice, "k", 1, PutOptions{Vector: []float32{1, nan, 0}}},
		"this one has 0":    {alice, "k", 1, PutOptions{Vector: []float32{}}},
		"2 dimensions":      {alice, "k", 1, PutOptions{Vector: []float32{1, 0}}},
		`model "large"`:     {alice, "k", 1, PutOptions{Vector: []float32{1, 0, 0}, Model: "large"}},
	} {
		_, err := m.Put(t.Context(), p.namespace, p.key, p.value, p.options)
		failed(t, err, ErrWrongCall, words)
	}
	equal(t, streamEnd(t, m), before)
}

func TestStoredFormat(t *testing.T) {
	t.Parallel()
	store, ctx := natstest.Store(t), t.Context()
	m := open(t, store, nil)
	subject := m.log.subjects.item(alice, "k")
	equal(t, subjects("fg.memory").item(alice, "k"), "fg.memory.item.7dfb4cf67742.2bd806c97f0e.87a0f30ec49d098ebe3301746f8fca71")
	succeed(t, m.log.append(ctx, subject, 0, []byte(`{"format":1,"namespace":["users","alice"],"key":"k","revision":7,"nonce":"n",`+
		`"created_at":"2030-01-01T00:00:00.000Z","updated_at":"2030-01-01T00:00:00.000Z","model":"m","vector":"AACAPwAAAAA=",`+
		`"content":{"value":{"a":1},"text":"hello"}}`)))
	found := mustSearch(t, m, alice, Query{Vector: []float32{1, 0}, Model: "m"}).Items
	equal(t, found, []Item{{
		Namespace: alice, Key: "k", Value: object{"a": int64(1)}, Revision: 7, Score: new(1.0),
		CreatedAt: 1893456000000, UpdatedAt: 1893456000000, Text: "hello", Model: "m",
	}})

	succeed(t, m.log.append(ctx, subject, 1, []byte(`{"revision":"eight","format":99}`)))
	_, getErr := m.Get(ctx, alice, "k")
	_, putErr := m.Put(ctx, alice, "k", 1, PutOptions{})
	_, searchErr := m.Search(ctx, alice, Query{})
	for _, err := range []error{getErr, putErr, searchErr} {
		failed(t, err, nil, "format 99")
	}
}

func TestParseNamespace(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Namespace{
		"": {}, "/": {}, "[]": {}, "users/alice": alice, ` ["users", "alice"]`: alice,
		`["a/b",""]`: {"a/b", ""}, "a.b/* >/用户": {"a.b", "* >", "用户"}, `["[x","\n"]`: {"[x", "\n"},
	} {
		for _, text := range []string{text, want.String()} {
			got, err := NamespaceOf(text)
			succeed(t, err)
			equal(t, got, want)
		}
	}
	for text, words := range map[string]string{"users/": "empty segment", "[users]": "JSON list", `["a",1]`: "segment 2"} {
		_, err := NamespaceOf(text)
		failed(t, err, ErrWrongCall, words)
	}
}
