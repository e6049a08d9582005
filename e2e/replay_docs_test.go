package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	shellWord   = regexp.MustCompile(`'[^']*'|\S+`)
	// varying matches the dates, times and digests that differ from run to run.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(\.\d+)?|[0-9a-f]{12,}`)
	// laterDay is the heading that a history gains if it runs over midnight.
	laterDay = regexp.MustCompile(`\n\n\* \(UTC\)`)
)

// TestThePagesOnTimeTravelAndAuditing types what the pages say, backup and
// restore included, and compares each output that they show.
func TestThePagesOnTimeTravelAndAuditing(t *testing.T) {
	t.Parallel()
	reader := &pageReader{site: newSite(t)}
	for _, name := range []string{"docs/time-travel.md", "docs/auditing.md"} {
		page, err := os.ReadFile(repoPath(name))
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range fencedBlock.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r\n", "\n"), -1) {
			reader.follow(block[1], block[2])
		}
	}
	if reader.compared < 10 {
		t.Fatalf("only %d outputs were compared", reader.compared)
	}
}

type pageReader struct {
	*site
	file, text string // the graph file
	compared   int
}

func (r *pageReader) follow(language, block string) {
	switch language {
	case "yaml":
		first, _, _ := strings.Cut(block, "\n")
		r.file, r.text = strings.TrimPrefix(first, "# "), block
		r.write(r.file, r.text)
	case "diff":
		old, with, _ := strings.Cut(block[1:], "\n+")
		r.text = strings.Replace(r.text, old+"\n", with, 1)
		r.write(r.file, r.text)
	case "console":
		for _, entry := range strings.Split("\n"+block, "\n$ ")[1:] {
			command, want, _ := strings.Cut(entry, "\n")
			r.typeIn(command, strings.TrimSpace(want))
		}
	}
}

func (r *pageReader) typeIn(command, want string) {
	command, fails := strings.CutSuffix(command, "  # exits with 1")
	command, redirect, _ := strings.Cut(command, " > ")
	words := shellWord.FindAllString(command, -1)
	for i, word := range words {
		words[i] = strings.Trim(word, "'")
	}
	switch words[0] {
	case "export":
		r.site = r.withEnv(words[1])
		return
	case "cp":
		if err := os.CopyFS(filepath.Join(r.dir, words[3]), os.DirFS(filepath.Join(r.dir, words[2]))); err != nil {
			r.t.Fatal(err)
		}
		return
	}
	out := r.start(words[0], words[1:]...).wait().exits(map[bool]int{true: 1}[fails])
	if redirect != "" {
		r.write(redirect, out.stdout)
	}
	mask := func(text string) string { return laterDay.ReplaceAllString(varying.ReplaceAllString(text, "*"), "") }
	if want != "" {
		if r.compared++; mask(strings.TrimSpace(out.stdout)) != mask(want) {
			r.t.Fatalf("the page shows\n%s\nfor %s", want, out)
		}
	}
}
