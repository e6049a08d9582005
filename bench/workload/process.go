package workload

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Memory reads a size in MB from a process's file in /proc, or gives 0.
func Memory(pid int, file, field string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, line, _ := strings.Cut(string(text), "\n"+field+":")
	var kib float64
	_, _ = fmt.Sscan(line, &kib)
	return kib * 1024 / 1e6
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// DirBytes sums the sizes of all files under dir.
func DirBytes(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() { // a temporary file may have gone meanwhile
			total += info.Size()
		}
		return nil
	})
	return total
}
