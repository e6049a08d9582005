// Command release builds the archives of a release, for Linux, macOS and Windows:
//
//	go run ./internal/release v1.0.0
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	module      = "github.com/foldgraph/foldgraph"
	allTargets  = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64"
	commandPath = "./cmd/..."
)

func main() {
	log.SetFlags(0)
	out := flag.String("out", "dist", "the directory for the archives")
	targets := flag.String("targets", allTargets, "the OS/ARCH pairs to build")
	flag.Parse()
	if flag.NArg() != 1 || !strings.HasPrefix(flag.Arg(0), "v") {
		log.Fatal("usage: go run ./internal/release [-out DIR] [-targets OS/ARCH,...] VERSION, such as v1.0.0")
	}
	if err := release(flag.Arg(0), *out, strings.Split(*targets, ",")); err != nil {
		log.Fatal(err)
	}
}

func release(version, out string, targets []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, pair := range targets {
		system, arch, _ := strings.Cut(pair, "/")
		t := target{system, arch}
		name, archive, err := t.pack(version, func(dir string) error { return t.compile(version, dir) })
		if err != nil {
			return fmt.Errorf("%s: %w", pair, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

type target struct{ system, arch string }

func (t target) goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.system, "GOARCH="+t.arch), os.Stderr
	output, err := cmd.Output()
	return strings.TrimSpace(string(output)), err
}

func (t target) compile(version, dir string) error {
	flags := "-s -w -X " + module + "/internal/cli.version=" + version
	_, err := t.goTool("build", "-trimpath", "-ldflags", flags, "-o", dir+string(filepath.Separator), commandPath)
	return err
}

// pack returns the name and the content of the target's archive, with the commands that addCommands puts in dir.
func (t target) pack(version string, addCommands func(dir string) error) (string, []byte, error) {
	stage, err := os.MkdirTemp("", "release")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	name := fmt.Sprintf("foldgraph_%s_%s_%s", strings.TrimPrefix(version, "v"), t.system, t.arch)
	root := filepath.Join(stage, name)
	if err := addCommands(root); err != nil {
		return "", nil, err
	}
	if err := t.addDocuments(root); err != nil {
		return "", nil, err
	}
	if t.system == "windows" {
		archive, err := zipped(os.DirFS(stage))
		return name + ".zip", archive, err
	}
	archive, err := tarred(os.DirFS(stage), name+"/engine", name+"/replay")
	return name + ".tar.gz", archive, err
}

func (t target) addDocuments(root string) error {
	notices, err := t.notices()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(root, "THIRD_PARTY_NOTICES.txt"), notices, 0o644); err != nil {
		return err
	}
	// The manual and what it links to, with the SDKs, which are in no registry.
	paths, err := exec.Command("git", "ls-files", "-z", "*.md", "LICENSE*", "*api.txt", "docs", "examples", "deploy",
		"sdk", "internal/httpapi/openapi.yaml", ":!*_test.go", ":!sdk/*/test*").Output()
	if err != nil {
		return fmt.Errorf("listing the manual with git ls-files: %w", err)
	}
	for path := range strings.SplitSeq(strings.TrimSuffix(string(paths), "\x00"), "\x00") {
		if err := copyFile(path, filepath.Join(root, path)); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o644)
}
