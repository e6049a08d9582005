//go:build linux || darwin

package embedded

import "syscall"

// diskSpace returns the free bytes and the size of the file system that holds path.
func diskSpace(path string) (free, size int64, known bool) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(path, &fs); err != nil || fs.Blocks == 0 {
		return 0, 0, false
	}
	bytes := func(blocks uint64) int64 { return int64(min(float64(blocks)*float64(fs.Bsize), noLimit/2)) }
	return bytes(fs.Bavail), bytes(fs.Blocks), true
}
