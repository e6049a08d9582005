//go:build node && unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestThePackagesInstall installs each in a project of its own, and runs its README's example there.
func TestThePackagesInstall(t *testing.T) {
	t.Parallel()
	repository := copyOfThePackages(newSite(t))
	runTogether(t, map[string]func(*testing.T){
		"a wheel": func(t *testing.T) {
			s := newSite(t)
			source := filepath.Join(repository, "sdk/python")
			s.start("python3", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", source).wait().ok()
			wheels, _ := filepath.Glob(filepath.Join(s.dir, "*.whl")) // the pattern is valid
			tryInPython(s, wheels...)
		},
		"Python from git": func(t *testing.T) {
			tryInPython(newSite(t), "git+file://"+repository+"#subdirectory=sdk/python")
		},
		"a tarball":           func(t *testing.T) { tryInJavaScript(newSite(t), javaScriptTarball(t)) },
		"JavaScript from git": func(t *testing.T) { tryInJavaScript(newSite(t), "git+file://"+repository) },
	})
}

func TestBothManifestsOfTheJavaScriptPackageAgree(t *testing.T) {
	read := func(name string) (manifest struct{ Name, Version, Engines, Dependencies any }) {
		if err := json.Unmarshal([]byte(readPage(t, name)), &manifest); err != nil {
			t.Fatal(err)
		}
		return manifest
	}
	wantJSON(t, read("package.json"), encode(t, read("sdk/js/package.json")))
}

// copyOfThePackages makes a git repository of the packages as they are on disk, and returns its path.
func copyOfThePackages(s *site) string {
	list := []string{"-C", repoPath(""), "ls-files", "--cached", "--others", "--exclude-standard"}
	for _, name := range strings.Fields(s.start("git", append(list, "sdk", "package.json", ".gitignore")...).wait().ok().stdout) {
		content, err := os.ReadFile(repoPath(name))
		if err != nil {
			s.t.Fatal(err)
		}
		s.write(name, string(content))
	}
	s.start("git", "init").wait().ok()
	s.start("git", "add", ".").wait().ok()
	s.start("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy").wait().ok()
	return s.dir
}

func tryInPython(s *site, requirements ...string) {
	python := filepath.Join(s.dir, "venv/bin/python")
	s.start("python3", "-m", "venv", "--without-pip", "venv").wait().ok()
	install := []string{"-m", "pip", "--python", python, "install", "--no-compile", "-c", repoPath(".ci/requirements.txt")}
	s.start("python3", append(install, requirements...)...).wait().ok()
	tryTheReadme(s, "sdk/python/README.md", python, ".py")
}

func tryInJavaScript(s *site, source string) {
	s.write("package.json", "{}")
	s.start("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", source).wait().ok()
	tryTheReadme(s, "sdk/js/README.md", "node", ".mjs")
}

// namedBlock is a block of code whose first line is a comment with a file's name.
var namedBlock = regexp.MustCompile("(?s)```\\w+\n(?:#|//) (\\w+\\.\\w+)\n(.*?)```")

func tryTheReadme(s *site, readme, interpreter, extension string) {
	for _, block := range namedBlock.FindAllStringSubmatch(readPage(s.t, readme), -1) {
		s.write(block[1], block[2])
	}
	s.start("engine", "serve", "shop.yaml").firstLine()
	s.start(interpreter, "worker"+extension)
	wantJSON(s.t, s.start(interpreter, "client"+extension).wait().ok().stdout, `"[3]\n"`)
}
