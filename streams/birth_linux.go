package streams

import "golang.org/x/sys/unix"

// markAndBirth also returns when a file was made, if its file system keeps that.
func markAndBirth(path string) (_ fileMark, born int64, known bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_SIZE|unix.STATX_MTIME|unix.STATX_BTIME, &stat)
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	born = nanos(stat.Btime)
	return fileMark{Size: int64(stat.Size), Modified: nanos(stat.Mtime)}, born, err == nil && stat.Mask&unix.STATX_BTIME != 0 && born > 0
}
