//go:build !linux

package nodes

import "os/exec"

// killWithParent does nothing here. If this process is killed, the command only sees its input close.
func killWithParent(*exec.Cmd) {}
