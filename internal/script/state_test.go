package script

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/memo"
)

// memoState is a state with one field, v, and a slot that outlives it.
type memoState struct {
	events.Object
	slot *memo.Slot
}

func (s memoState) Memo(string) *memo.Slot { return s.slot }

func stateOf(v any, slot *memo.Slot) memoState { return memoState{events.Object{"v": v}, slot} }

func objects(n int) []any {
	list := make([]any, n, 2*n)
	for i := range list {
		list[i] = map[string]any{"i": int64(i)}
	}
	return list
}

func TestUntouchedFieldsAreNotConverted(t *testing.T) {
	state := events.Object{"n": int64(1), "other": struct{}{}} // converting it would fail
	s := compile(t, Request, `[state["n"], state.get("n"), "other" in state, [k for k in state], state.keys(), len(state)]`)
	got, err := s.Eval(t.Context(), Env{State: state})
	if want := `[1,1,true,["n","other"],["n","other"],2]`; err != nil || encode(t, got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func TestOnlyWhatChangedIsConverted(t *testing.T) {
	s, slot, list := compile(t, Router, `"a" if len(state["v"]) else "b"`), new(memo.Slot), objects(1000)
	for name, change := range map[string]func(){
		"same":     func() {},
		"appended": func() { list = append(list, map[string]any{}) },
		"copied":   func() { list = append(slices.Clone(list[:len(list)-1]), map[string]any{}) },
	} {
		allocations := testing.AllocsPerRun(20, func() {
			change()
			if _, err := s.Route(stateOf(list, slot)); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 100 {
			t.Errorf("reading the %s list of 1,000 objects took %v allocations", name, allocations)
		}
	}
}

func TestRememberedValuesAreRightAndFrozen(t *testing.T) {
	read, change := compile(t, Request, `state["v"]`), compile(t, Request, `state["v"].clear()`)
	slot := new(memo.Slot)
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random, list := rand.New(rand.NewPCG(seed, 0)), objects(3)
			for i := range 300 {
				var v any
				switch item := []any{fmt.Sprint(seed, i)}; random.IntN(4) {
				case 0:
					list = append(list, item)
					v = list
				case 1:
					v = list[:random.IntN(len(list))]
				case 2:
					list = slices.Clone(list)
					list[random.IntN(len(list))] = item
					v = list
				case 3:
					v = map[string]any{"list": list, fmt.Sprint(i % 2): item}
				}
				env := Env{State: stateOf(v, slot)}
				if got, err := read.Eval(t.Context(), env); err != nil || !events.Equal(got, v) {
					t.Errorf("seed %d: read %v, %v; want %v", seed, got, err, v)
				}
				_, err := change.Eval(t.Context(), env)
				wantFailure(t, err, events.NodeError, "read-only")
			}
		})
	}
	readers.Wait()
}

func BenchmarkGrowingList(b *testing.B) {
	for _, n := range []int{100, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s, slot, list := compile(b, Router, `"a" if len(state["v"]) else "b"`), new(memo.Slot), objects(n)
			for b.Loop() {
				list = append(list, "item")
				if _, err := s.Route(stateOf(list, slot)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
