//go:build !unix

package nodes

import "os/exec"

// killWithChildren does nothing here: a cancel kills only the command itself.
func killWithChildren(*exec.Cmd) {}
