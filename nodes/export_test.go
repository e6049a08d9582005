package nodes

import (
	"testing"
	"time"
)

// SetStallLimit is for a test that is not parallel.
func SetStallLimit(t *testing.T, limit time.Duration) {
	usual := stallLimit
	stallLimit = limit
	t.Cleanup(func() { stallLimit = usual })
}
