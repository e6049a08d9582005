package clock

import (
	"math"
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "1ms": time.Millisecond, "+90s": 90 * time.Second, "7d": 168 * time.Hour, "0.5d30m": 750 * time.Minute, "2w1d1h": 361 * time.Hour,
	} {
		if got, ok := ParseDuration(text); got != want || !ok {
			t.Errorf("%q is taken for %v, %t; want %v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "5", "d", "-1d", "1d-1h", "1h1d", "1d1d", "1 d", "1e3d", "200000d", "+", "-1s", "1y", "1d1w", "30 days"} {
		if got, ok := ParseDuration(text); ok {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}

func TestAJSONValueMayAlsoBeSeconds(t *testing.T) {
	for value, want := range map[any]time.Duration{"1w": 168 * time.Hour, int64(90): 90 * time.Second, 0.25: 250 * time.Millisecond} {
		if got, err := DurationOf(value); got != want || err != nil {
			t.Errorf("%v is taken for %v, %v; want %v", value, got, err, want)
		}
	}
	for _, value := range []any{nil, true, "90", int64(-1), 1e10, math.NaN()} {
		if got, err := DurationOf(value); err == nil {
			t.Errorf("%v is taken for %v", value, got)
		}
	}
}
