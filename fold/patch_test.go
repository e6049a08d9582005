package fold

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func randomValue(r *rand.Rand, kind, depth int) any {
	switch kind {
	case 0:
		items := []any{}
		for range r.IntN(6) {
			items = append(items, randomValue(r, r.IntN(5)+max(0, 2-depth), depth-1))
		}
		return items
	case 1:
		keys := map[string]any{}
		for range r.IntN(4) {
			keys[string(rune('a'+r.IntN(3)))] = randomValue(r, r.IntN(5)+max(0, 2-depth), depth-1)
		}
		return keys
	case 2:
		return strings.Repeat("用", 22+r.IntN(3)) + []string{"户", "房", ""}[r.IntN(3)] + strings.Repeat("é", r.IntN(3))
	case 3:
		return nil
	}
	return int64(r.IntN(3))
}

func stored(t *testing.T, patch events.Patch) (read events.Patch, bytes int) {
	data, err := events.Marshal(patch)
	if err == nil {
		err = events.Unmarshal(data, &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read, len(data)
}

func TestAStoredPatchGivesTheNewValue(t *testing.T) {
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 0))
		kind := r.IntN(3)
		old, now := randomValue(r, kind, 3), randomValue(r, kind, 3)
		patch, _ := stored(t, diff(old, now))
		if got, err := applyPatch(old, patch); err != nil || !events.Equal(got, now) {
			t.Fatalf("seed %d: %v to %v gave %v, %v", seed, old, now, got, err)
		}
	}
}

func TestAPatchOfTheDeepestValuesCanBeStored(t *testing.T) {
	var old, now any = int64(1), int64(2)
	for range events.MaxDepth {
		old, now = map[string]any{"k": old}, map[string]any{"k": now}
	}
	patch, _ := stored(t, diff(old, now))
	if got, err := applyPatch(old, patch); err != nil || !events.Equal(got, now) {
		t.Fatal(err)
	}
}

func TestAPatchIsAsSmallAsTheChange(t *testing.T) {
	long := make([]any, 1000)
	for i := range long {
		long[i] = int64(i)
	}
	text := strings.Repeat("word ", 1000)
	for name, pair := range map[string][2]any{
		"append":  {long[:999], long},
		"prepend": {long[1:], long},
		"window":  {long[:999], long[1:]},
		"nested":  {map[string]any{"items": long[:999], "text": text}, map[string]any{"items": long, "text": text + "!"}},
	} {
		if _, bytes := stored(t, diff(pair[0], pair[1])); bytes > 150 {
			t.Errorf("%s takes %d bytes", name, bytes)
		}
	}
}
