//go:build unix

package nodes

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// killWithChildren gives the command a process group, which a cancel kills. That
// also keeps a terminal's Ctrl-C from the command, so the worker can drain.
func killWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if errors.Is(err, syscall.ESRCH) {
			return os.ErrProcessDone
		}
		return err
	}
}
