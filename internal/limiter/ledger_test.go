package limiter

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/graph"
)

func TestNoPeriodHoldsMoreThanOneStartOverTheRate(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []int{1, 5, 100, 5000} {
		limit, now := graph.Limit{Rate: rate, Period: time.Second}, time.Unix(1e9, 0)
		book := readLedger(nil, now)
		book.adopt(limit, now)
		var starts []time.Time
		for range 4 * (rate + 2) {
			start := book.reserve(limit, 1, now)
			starts = append(starts, []time.Time{start.from, start.until}[dice.IntN(2)])
		}
		slices.SortFunc(starts, time.Time.Compare)
		for i, start := range starts[rate+1:] {
			if span := start.Sub(starts[i]); span <= limit.Period {
				t.Fatalf("at %d/s, %d starts lie within %v", rate, rate+2, span)
			}
		}
	}
}

func TestTheSlotsOfASilentProcessComeBack(t *testing.T) {
	now := time.Unix(1e9, 0)
	book := readLedger(nil, now)
	book.state("dead", 3, true, true, now)
	data, err := json.Marshal(book)
	if err != nil {
		t.Fatal(err)
	}
	for after, want := range map[time.Duration]int{lease - time.Second: 3, lease + time.Second: 0} {
		if slots, waits := readLedger(data, now.Add(after)).others("live"); slots != want || waits != (want > 0) {
			t.Errorf("after %v it holds %d slots, and waits: %v", after, slots, waits)
		}
	}
	if !book.state("dead", 3, true, false, now.Add(renewEvery)) {
		t.Error("a live process does not renew its lease")
	}
}
