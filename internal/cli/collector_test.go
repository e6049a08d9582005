package cli

import (
	"runtime/debug"
	"runtime/metrics"
	"testing"
)

func TestOnlyALargeHeapIsCollectedOften(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	const ballast = 1 << 10
	p := &pacer{percent: 100, ballast: make([]byte, ballast)}
	for _, c := range []struct {
		live             int64
		percent, ballast int
	}{
		{largeHeap + ballast, 100, ballast},
		{largeHeap + ballast + 1, 50, 0},
		{largeHeap, 100, 0},
	} {
		p.adjust(c.live)
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(percent)
		if got := int(percent[0].Value.Uint64()); got != c.percent || len(p.ballast) != c.ballast {
			t.Errorf("got GOGC=%d and a ballast of %d, want %+v", got, len(p.ballast), c)
		}
	}
}
