//go:build node && unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")

// TestTheCommandsInstall follows the README in a clone of the last commit, and then in a release archive.
// The archive is given the clone's commands, since a release's own flags would compile every dependency again.
func TestTheCommandsInstall(t *testing.T) {
	t.Chdir("../..")
	repository, err := os.Getwd()
	check(t, err)
	clone, bin := t.TempDir(), t.TempDir()
	t.Setenv("GOBIN", bin)
	run(t, clone, "git", "clone", "--quiet", "file://"+repository, ".")
	run(t, clone, "sh", "-ec", readmeBlock(t, clone, "go install"))
	runFirstJob(t, clone, bin)

	host := target{runtime.GOOS, runtime.GOARCH}
	name, archive, err := host.pack("v1.2.3", func(dir string) error { return os.CopyFS(dir, os.DirFS(bin)) })
	check(t, err)
	downloads := t.TempDir()
	check(t, os.WriteFile(filepath.Join(downloads, name), archive, 0o600))
	run(t, downloads, "tar", "-xzf", name)
	unpacked := filepath.Join(downloads, strings.TrimSuffix(name, ".tar.gz"))
	runFirstJob(t, unpacked, unpacked)
}

// runFirstJob runs the first job of the README in dir, with only bin on the path.
func runFirstJob(t *testing.T, dir, bin string) {
	t.Helper()
	output := run(t, dir, "env", "-i", "PATH="+bin, "/bin/sh", "-ec", readmeBlock(t, dir, "engine run"))
	for _, want := range []string{`"interrupted"`, `"done"`, "alice", "OK: checked 1 thread"} {
		if !strings.Contains(output, want) {
			t.Errorf("the commands in %s did not print %s:\n%s", bin, want, output)
		}
	}
}

// readmeBlock returns the first block of shell commands that begins with start.
func readmeBlock(t *testing.T, dir, start string) string {
	t.Helper()
	readme, err := os.ReadFile(filepath.Join(dir, "README.md"))
	check(t, err)
	blocks := shellBlock.FindAllStringSubmatch(string(readme), -1)
	at := slices.IndexFunc(blocks, func(block []string) bool { return strings.HasPrefix(block[1], start) })
	if at < 0 {
		t.Fatalf("no block of the README begins with %q", start)
	}
	return blocks[at][1]
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
