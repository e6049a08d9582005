// Package clock reads lengths of time, and waits for them.
package clock

import (
	"context"
	"math"
	"strings"
	"time"
)

// Sleep waits for d or until ctx ends, and reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// ParseDuration reads Go's syntax without a minus, after an optional number of days.
func ParseDuration(text string) (time.Duration, bool) {
	const hoursPerDay = 24
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0"
	}
	hours, badDays := time.ParseDuration(days + "h")
	d, badRest := time.ParseDuration(rest)
	if badDays != nil || badRest != nil || strings.Trim(days, "+.0123456789") != "" || strings.Contains(text, "-") ||
		hours > (math.MaxInt64-d)/hoursPerDay {
		return 0, false
	}
	return hours*hoursPerDay + d, true
}
