//go:build planted

package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// switchSource is added to each package that has a bug.
const switchSource = `package %s

import "os"

var plantedBug = os.Getenv("PLANTED_BUG")
`

var finding = regexp.MustCompile(`seed \d+ breaks "([^"]+)"`)

// TestPlantedBugsAreFound builds the simulation once, with an overlay, so it changes no file on disk.
func TestPlantedBugsAreFound(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "sim.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", binary, "-vet=off", "-overlay", plant(t), ".")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			t.Parallel()
			run := exec.CommandContext(t.Context(), binary,
				"-test.run=^TestSimulation$", "-test.cpu=1", "-seeds=20000", "-for=2m", "-until="+bug.check)
			run.Env = append(os.Environ(), "PLANTED_BUG="+bug.name)
			output, _ := run.CombinedOutput() // it is meant to fail
			for _, found := range finding.FindAllStringSubmatch(string(output), -1) {
				if found[1] == bug.check {
					t.Log(found[0])
					return
				}
			}
			t.Errorf("no seed breaks %q:\n%.3000s", bug.check, output)
		})
	}
}

// plant returns the path of an overlay for the go command.
func plant(t *testing.T) string {
	sources := map[string]string{}
	for _, bug := range plantedBugs {
		for _, e := range bug.edits {
			path, source := e.locate(t)
			broken := strings.ReplaceAll(e.broken, "BUG", fmt.Sprintf("(plantedBug == %q)", bug.name))
			sources[path] = strings.Replace(cmp.Or(sources[path], source), e.sound, broken, 1)
			sources[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(switchSource, filepath.Base(e.pkg))
		}
	}
	dir, replaced := t.TempDir(), map[string]string{}
	for path, source := range sources {
		copied := filepath.Join(dir, fmt.Sprint(len(replaced), ".go"))
		must(t, os.WriteFile(copied, []byte(source), 0o600))
		replaced[path] = copied
	}
	data, err := json.Marshal(map[string]any{"Replace": replaced})
	must(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(overlay, data, 0o600))
	return overlay
}
