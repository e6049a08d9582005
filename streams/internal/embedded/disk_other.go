//go:build !linux && !darwin

package embedded

// diskSpace is not known here, so a full disk shows only when a write fails.
func diskSpace(string) (free, size int64, known bool) { return 0, 0, false }
