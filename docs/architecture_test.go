package docs_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// root is the repository's directory, found before TestMain leaves this one.
var root, _ = filepath.Abs("..")

// importRule is one of depguard's rules.
type importRule struct {
	Files, Allow []string
	Deny         []struct{ Pkg string }
}

// packageRow is a row of the package table.
type packageRow struct {
	packages  []string // directories, or patterns for them
	mayImport string
}

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	named := codeSpans(packagesSection(t))
	for _, pattern := range []string{"*", "cmd/*", "internal/*", "internal/*/*", "streams/internal/*"} {
		files, err := fs.Glob(os.DirFS(root), pattern+"/*.go")
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			dir := path.Dir(file)
			if !slices.Contains(named, dir) && !slices.Contains(named, path.Dir(dir)+"/*") {
				t.Fatalf("architecture.md lacks the package %s; add a row, and a rule in .golangci.yml", dir)
			}
		}
	}
}

func TestTheLinterEnforcesThePackageTable(t *testing.T) {
	rules := importRules(t)
	for _, row := range packageRows(t) {
		for _, dir := range row.packages {
			files := path.Join("${config-path}", dir, "*.go")
			at := slices.IndexFunc(rules, func(r importRule) bool { return slices.Contains(r.Files, files) })
			if at < 0 {
				t.Errorf(".golangci.yml has no rule for %s", files)
				continue
			}
			enforced := rules[at].Allow
			if strings.HasPrefix(row.mayImport, "anything but") {
				enforced = nil
				for _, denied := range rules[at].Deny {
					enforced = append(enforced, denied.Pkg)
				}
			}
			got, want := shortNames(enforced), shortNames(codeSpans(row.mayImport))
			if !slices.Equal(got, want) {
				t.Errorf("for %s, .golangci.yml lists %v and architecture.md lists %v", dir, got, want)
			}
		}
	}
}

func importRules(t *testing.T) (rules []importRule) {
	var config struct {
		Linters struct {
			Settings struct {
				Depguard struct{ Rules map[string]importRule }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(readFile(t, ".golangci.yml")), &config); err != nil {
		t.Fatal(err)
	}
	for _, rule := range config.Linters.Settings.Depguard.Rules {
		rules = append(rules, rule)
	}
	return rules
}

func packageRows(t *testing.T) (rows []packageRow) {
	for line := range strings.Lines(packagesSection(t)) {
		cells := strings.Split(line, "|")
		if len(cells) == 5 && strings.HasPrefix(line, "| `") {
			rows = append(rows, packageRow{codeSpans(cells[1]), strings.TrimSpace(cells[3])})
		}
	}
	if len(rows) == 0 {
		t.Fatal("architecture.md has no package table")
	}
	return rows
}

func packagesSection(t *testing.T) string {
	_, section, _ := strings.Cut(readFile(t, "docs/architecture.md"), "## Packages")
	section, _, _ = strings.Cut(section, "\n## ")
	return section
}

func readFile(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

func codeSpans(markdown string) (spans []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(markdown, -1) {
		spans = append(spans, match[1])
	}
	return spans
}

// shortNames sorts packages by their last element. It drops internal/leaf, which the table's rows do not repeat.
func shortNames(packages []string) (names []string) {
	for _, name := range packages {
		if !strings.Contains(name, "internal/leaf") {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names
}
