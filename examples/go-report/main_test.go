package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The example must need nothing that only this module may import.
func TestItRunsAsAModuleOfItsOwn(t *testing.T) {
	const module = "github.com/foldgraph/foldgraph"
	root, dir := must(filepath.Abs("../..")), t.TempDir()
	// With this module's requirements, everything is in the module cache already.
	requirements := strings.Replace(string(must(os.ReadFile(filepath.Join(root, "go.mod")))), "module "+module, "module example.com/report", 1)
	for name, content := range map[string][]byte{
		"go.mod":  []byte(requirements),
		"go.sum":  must(os.ReadFile(filepath.Join(root, "go.sum"))),
		"main.go": must(os.ReadFile("main.go")),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(arguments ...string) string {
		command := exec.CommandContext(t.Context(), "go", arguments...)
		command.Dir, command.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", arguments, err, output)
		}
		return string(output)
	}
	run("mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	if got := run("run", ".", "gold", "oil"); got != "ok:gold,ok:oil\n" {
		t.Errorf("it printed %q", got)
	}
}
