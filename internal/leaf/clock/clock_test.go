package clock

import (
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"1ms": time.Millisecond, "7d": 168 * time.Hour, "0.5d30m": 750 * time.Minute, "0": 0} {
		if got, ok := ParseDuration(text); got != want || !ok {
			t.Errorf("%q is taken for %v, %t; want %v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "5", "d", "-1d", "1d-1h", "1h1d", "1d1d", "1 d", "1e3d", "200000d"} {
		if got, ok := ParseDuration(text); ok {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}
