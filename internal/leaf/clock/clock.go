// Package clock reads durations, and waits for them.
package clock

import (
	"context"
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

// Backoff is the pause after a number of failures in a row. It doubles from a quarter of a second up to most.
func Backoff(failures int, most time.Duration) time.Duration {
	return min(250*time.Millisecond<<min(failures, 16), most)
}
