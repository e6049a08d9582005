package govalue_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
)

type base struct {
	ID     string `json:"id"`
	Hidden int
}

type Extra struct{ More bool }

type tree struct {
	Kids []tree `json:"kids,omitempty"`
	Up   *tree  `json:"up,omitempty"`
}

type everything struct {
	base
	*Extra
	Hidden  string
	Skipped int       `json:"-"`
	Empty   string    `json:"empty,omitempty"`
	Zero    time.Time `json:"zero,omitzero"`
	Quoted  int64     `json:"quoted,string"`
	When    time.Time
	Wait    time.Duration
	Address netip.Addr
	ByPlace map[netip.Addr]uint8
	ByDay   map[int]*string
	Huge    *big.Int
	Owned   big.Int
	Most    uint64
	Small   float32
	Number  json.Number
	Raw     json.RawMessage
	Bytes   []byte
	Pair    [2]bool
	Any     any
	Tree    tree
}

func TestItAgreesWithEncodingJSON(t *testing.T) {
	huge, _ := new(big.Int).SetString("123456789012345678901234567890", 10)
	address := netip.MustParseAddr("192.0.2.1")
	value := everything{
		base: base{ID: "é"}, Extra: &Extra{true}, Hidden: "outer", Quoted: math.MinInt64, When: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), Wait: time.Second,
		Address: address, ByPlace: map[netip.Addr]uint8{address: 255}, ByDay: map[int]*string{-1: nil, 2: new("x")}, Huge: huge, Owned: *huge,
		Most: math.MaxUint64, Small: 0.1, Number: "1.5", Raw: json.RawMessage(`{"a":[1]}`), Bytes: []byte{0, 255}, Pair: [2]bool{true},
		Any: map[string]any{"n": []any{int64(1) << 60, 2.5, nil}}, Tree: tree{Kids: []tree{{Up: &tree{}}}},
	}
	text, err := json.Marshal(&value)
	if err != nil {
		t.Fatal(err)
	}
	want, _ := events.ParseValue(text)
	got, err := govalue.Encode(value)
	if err != nil || !events.Equal(got, want) {
		t.Fatalf("got %v, %v\nwant %v", got, err, want)
	}
	if back, err := govalue.Decode[everything](got); err != nil || !reflect.DeepEqual(back, value) {
		t.Errorf("got back %+v, %v\nwant %+v", back, err, value)
	}
}

func TestNothingIsShared(t *testing.T) {
	mine := map[string]any{"list": []any{big.NewInt(0).Lsh(big.NewInt(1), 80)}}
	stored, _ := govalue.Encode(mine)
	before, _ := events.Marshal(stored)
	read, _ := govalue.Decode[map[string]any](stored)
	for _, object := range []map[string]any{mine, read} {
		object["list"].([]any)[0].(*big.Int).SetInt64(1)
		object["list"].([]any)[0], object["new"] = nil, true
	}
	if after, _ := events.Marshal(stored); string(after) != string(before) {
		t.Errorf("%s became %s", before, after)
	}
}

func TestWhatJSONCannotHold(t *testing.T) {
	loop := &tree{}
	loop.Up = loop
	var pointer any
	pointer = &pointer
	for want, value := range map[string]any{
		"at a[1]: JSON cannot hold the number NaN": map[string][]float64{"a": {1, math.NaN()}},
		"at up.up.up":             loop,
		"holds itself":            pointer,
		"at id: the text":         base{ID: "\xff"},
		"not valid UTF-8":         map[string]int{"\xff": 1},
		"cannot hold a chan int":  make(chan int),
		"its keys are neither":    map[bool]int{},
		"the Go type json.Number": json.Number("x"),
	} {
		if _, err := govalue.Encode(value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestNumbersFitOrFail(t *testing.T) {
	if n, err := govalue.Decode[int](3.0); n != 3 || err != nil {
		t.Errorf("3.0 gave %v, %v", n, err)
	}
	failure := func(_ any, err error) error { return err }
	for i, err := range []error{
		failure(govalue.Decode[int](3.5)), failure(govalue.Decode[int8](int64(128))), failure(govalue.Decode[uint](int64(-1))),
		failure(govalue.Decode[int64](1e19)), failure(govalue.Decode[float32](1e39)), failure(govalue.Decode[float64]("1")),
		failure(govalue.Decode[[1]int]([]any{})), failure(govalue.Decode[map[uint8]int](map[string]any{"256": int64(1)})),
	} {
		if err == nil || !strings.Contains(err.Error(), "does not fit") {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

// BenchmarkRoundTrip converts a typical node's input and result.
func BenchmarkRoundTrip(b *testing.B) {
	type message struct{ Role, Text string }
	type small struct {
		N        int
		Topic    string
		Messages []message
	}
	var state events.State = events.Object{"N": int64(7), "Topic": "gold", "Messages": []any{map[string]any{"Role": "user", "Text": "hello"}}}
	for b.Loop() {
		in, _ := govalue.DecodeState[small](state)
		if _, err := govalue.Encode(in); err != nil {
			b.Fatal(err)
		}
	}
}
