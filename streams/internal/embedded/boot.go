package embedded

import (
	"os"
	"strings"
)

// unknownBoot is the ID of every boot on a system that does not tell them apart.
const unknownBoot = "unknown"

// bootID is new each time the machine starts.
func bootID() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return unknownBoot
	}
	return strings.TrimSpace(string(id))
}

// dropUnsynced removes the task queues if the machine may have gone down under the last owner.
// Their files may then be torn, or hold tasks that have since been finished or withdrawn.
// The death of a process loses only their last milliseconds, so they stay, and workers keep their tasks.
func (d directory) dropUnsynced(last settings) error {
	sameBoot := last.Boot == bootID() && last.Boot != unknownBoot
	if sameBoot || last.Boot == "" || d.files().Closed() {
		return nil
	}
	return d.files().DropQueues()
}
