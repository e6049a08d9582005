package nodes

import (
	"os/exec"
	"syscall"
)

// killWithParent ends the command even if this process is killed. It follows [killWithChildren].
func killWithParent(cmd *exec.Cmd) { cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL }
