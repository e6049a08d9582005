package workload

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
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

func usageOf(who int) (usage syscall.Rusage) {
	Check(syscall.Getrusage(who, &usage))
	return usage
}

// peakMB is the greatest resident size of this process, or of a command that it has run.
func peakMB() float64 {
	return max(Memory(os.Getpid(), "status", "VmHWM"), float64(usageOf(syscall.RUSAGE_CHILDREN).Maxrss)*1024/1e6)
}

// cpuSeconds includes those of the commands that this process has run.
func cpuSeconds() float64 {
	own, commands := usageOf(syscall.RUSAGE_SELF), usageOf(syscall.RUSAGE_CHILDREN)
	return time.Duration(own.Utime.Nano() + own.Stime.Nano() + commands.Utime.Nano() + commands.Stime.Nano()).Seconds()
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

// FreePort returns a port on loopback that nothing listens on.
func FreePort() string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// EndsWithParent keeps a server from outliving a job that fails.
func EndsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
