package triggers

import (
	"testing"
	"time"
)

func TestOnlyTheLatestMissedTickCounts(t *testing.T) {
	t.Parallel()
	day := schedule(func(after time.Time) time.Time { return after.Truncate(24 * time.Hour).Add(24 * time.Hour) })
	midnight := time.Date(2030, 5, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct{ after, upTo, want time.Time }{
		{midnight.AddDate(-20, 0, 0), midnight.Add(23 * time.Hour), midnight},
		{midnight.Add(-time.Second), midnight, midnight},
		{midnight, midnight.Add(23 * time.Hour), time.Time{}},
		{midnight.AddDate(0, 0, 3), midnight, time.Time{}},
	} {
		if got := day.latest(c.after, c.upTo); !got.Equal(c.want) {
			t.Errorf("after %v and up to %v: got %v, want %v", c.after, c.upTo, got, c.want)
		}
	}
}
