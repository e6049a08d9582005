package streams

import "golang.org/x/sys/unix"

// sizeAndBirth returns a file's size and when it was made, if its file system keeps that.
func sizeAndBirth(path string) (size, born int64, known bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_SIZE|unix.STATX_BTIME, &stat)
	born = stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
	return int64(stat.Size), born, err == nil && stat.Mask&unix.STATX_BTIME != 0 && born > 0
}
