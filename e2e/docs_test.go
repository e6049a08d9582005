package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/foldgraph/foldgraph/internal/llmtest"
)

// CONTRIBUTING.md says how these tests read a page.

var (
	fencedBlock = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	wholeGraph  = regexp.MustCompile(`(?m)^name: (\S+)`)
	shellWord   = regexp.MustCompile(`'[^']*'|"[^"]*"|#.*|\S+`)
	// answerHint is the part of a command's hint that names the open question.
	answerHint = regexp.MustCompile(`--interrupt [0-9a-f]+`)
	// varying matches the dates, times and digests that differ from run to run.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(\.\d+)?|[0-9a-f]{12,}`)
	// laterDay is the heading that a history gains if it runs over midnight.
	laterDay = regexp.MustCompile(`\n\n\* \(UTC\)`)
)

// withOutput are pages that show what commands print. If none of it is compared, their blocks were misread.
var withOutput = []string{
	"docs/auditing.md", "docs/first-audit.md", "docs/first-process.md", "docs/time-travel.md", "docs/verify.md",
}

// modelReplies are what the model says to each page that needs one.
var modelReplies = map[string][]llmtest.Reply{"docs/first-agent.md": {
	{Calls: []llmtest.Call{{Name: "lookup", Args: `{"id": "A1"}`}}},
	{Calls: []llmtest.Call{{Name: "refund", Args: `{"id": "A1"}`}}},
	{Text: "Your lamp is refunded."},
	{Text: "It was 40."},
}}

func pages(t *testing.T) (names []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join("..", pattern))
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			names = append(names, strings.TrimPrefix(filepath.ToSlash(path), "../"))
		}
	}
	return names
}

func readPage(t *testing.T, name string) string {
	text, err := os.ReadFile(repoPath(name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	prose := func(name string) string { return fencedBlock.ReplaceAllString(readPage(t, name), "") }
	for _, name := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(name), ""), -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			if _, err := os.Stat(repoPath(target)); err != nil {
				t.Errorf("%s links to %s, which is not there", name, found[1])
			} else if anchor != "" && !slices.Contains(anchors(prose(target)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", name, found[1])
			}
		}
	}
}

// anchors names a page's headings as GitHub does.
func anchors(prose string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(prose, -1) {
		names = append(names, strings.Map(func(c rune) rune {
			switch {
			case c == ' ' || c == '-':
				return '-'
			case c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c):
				return unicode.ToLower(c)
			}
			return -1
		}, found[1]))
	}
	return names
}

func TestDocsGoSnippetsAreCompiled(t *testing.T) {
	t.Parallel()
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	compiled := squeeze(readPage(t, "docs/example_test.go"))
	for _, name := range pages(t) {
		for _, block := range fencedBlock.FindAllStringSubmatch(readPage(t, name), -1) {
			for paragraph := range strings.SplitSeq(block[2], "\n\n") {
				if block[1] == "go" && !strings.Contains(compiled, squeeze(paragraph)) {
					t.Errorf("docs/example_test.go lacks this code of %s:\n%s", name, paragraph)
				}
			}
		}
	}
}

func TestDocsListEveryCommand(t *testing.T) {
	t.Parallel()
	site, page := newSite(t), readPage(t, "docs/commands.md")
	for _, command := range []string{"engine", "engine memory", "replay"} {
		words := append(strings.Fields(command), "--help")
		_, list, _ := strings.Cut(site.start(words[0], words[1:]...).wait().ok().stdout, "\nCommands:\n")
		list, _, _ = strings.Cut(list, "\n\n")
		for line := range strings.SplitSeq(list, "\n") {
			name := strings.Fields(line)[0]
			if !regexp.MustCompile("(\\| `|" + command + " )" + name + `\b`).MatchString(page) {
				t.Errorf("docs/commands.md lacks %s %s", command, name)
			}
		}
	}
}

func TestDocsExamplesRun(t *testing.T) {
	t.Parallel()
	for _, name := range pages(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reader := &pageReader{site: newSite(t)}
			replies := modelReplies[name]
			if replies != nil {
				reader.model = llmtest.Start(t, replies...)
			}
			for _, block := range fencedBlock.FindAllStringSubmatch(readPage(t, name), -1) {
				reader.follow(block[1], block[2])
			}
			if replies != nil && len(reader.model.Requests()) != len(replies) {
				t.Fatalf("the model was asked %d times, not %d", len(reader.model.Requests()), len(replies))
			}
			if slices.Contains(withOutput, name) && reader.compared == 0 {
				t.Fatal("no output was compared")
			}
		})
	}
}

// pageReader does what a page says, in a directory of its own.
type pageReader struct {
	*site
	file, text string          // the latest graph file
	question   string          // the flag that names the latest question, for "--interrupt ID"
	model      *llmtest.Server // stands for any model that the page names
	compared   int
}

func (r *pageReader) follow(kind, block string) {
	switch kind {
	case "yaml":
		if name := wholeGraph.FindStringSubmatch(block); name != nil {
			r.save(name[1]+".yaml", block)
		}
	case "diff":
		old, with, _ := strings.Cut(block[1:], "\n+")
		r.save(r.file, strings.Replace(r.text, old+"\n", with, 1))
	case "sh", "sh untested":
		for line := range strings.SplitSeq(block, "\n") {
			r.typeIn(line, "", kind == "sh")
		}
	case "console", "console untested":
		for _, entry := range strings.Split("\n"+block, "\n$ ")[1:] {
			line, want, _ := strings.Cut(entry, "\n")
			r.typeIn(line, strings.TrimSpace(want), kind == "console")
		}
	}
}

func (r *pageReader) save(file, text string) {
	r.file, r.text = file, text
	if out := r.engine("validate", r.write(file, text)).ok(); out.stderr != "" {
		r.t.Fatal(out)
	}
}

// typeIn runs a line, if its program is one of ours. Of a line that cannot run
// here, it checks that the flags exist.
func (r *pageReader) typeIn(line, want string, runs bool) {
	command, redirect, _ := strings.Cut(strings.TrimPrefix(line, "go run ./cmd/"), " > ")
	if !runs {
		command, _, _ = strings.Cut(command, " | ") // the later flags are another program's
	}
	if runs {
		command = strings.Replace(command, "--interrupt ID", r.question, 1)
	}
	words := wordsOf(command)
	switch ours := len(words) > 1 && (words[0] == "engine" || words[0] == "replay"); {
	case ours && !runs:
		firstFlag := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") })
		if firstFlag < 0 {
			firstFlag = len(words)
		}
		r.start(words[0], slices.Insert(words, firstFlag, "--help")[1:]...).wait().ok()
	case !runs || len(words) == 0:
	case ours && words[1] == "serve":
		serve := r.start(words[0], words[1:]...)
		serve.firstLine()
		serve.kill()
	case ours || words[0] == "sed":
		out := r.start(words[0], words[1:]...).wait().exits(strings.Count(line, "# exits with 1"))
		if redirect != "" {
			r.write(redirect, out.stdout)
		}
		r.question = cmp.Or(answerHint.FindString(out.stderr), r.question)
		r.compare(out, want)
	case words[0] == "export":
		r.site = r.withEnv(words[1:]...)
		if r.model != nil {
			r.site = r.withEnv("LLM_URL="+r.model.URL, "LLM_KEY="+llmtest.Key)
		}
	case words[0] == "cp":
		if err := os.CopyFS(filepath.Join(r.dir, words[3]), os.DirFS(filepath.Join(r.dir, words[2]))); err != nil {
			r.t.Fatal(err)
		}
	}
}

// wordsOf splits a command, with the repository's examples and with free ports.
func wordsOf(command string) (words []string) {
	previous := ""
	for _, word := range shellWord.FindAllString(command, -1) {
		switch {
		case word[0] == '#':
			return words
		case word[0] == '\'' || word[0] == '"':
			word = word[1 : len(word)-1]
		case strings.HasPrefix(word, "examples/"):
			word = repoPath(word)
		case previous == "--listen" || previous == "--http":
			word = "127.0.0.1:0"
		}
		words, previous = append(words, word), word
	}
	return words
}

func (r *pageReader) compare(out *exited, want string) {
	if want == "" {
		return
	}
	mask := func(text string) string { return laterDay.ReplaceAllString(varying.ReplaceAllString(text, "*"), "") }
	if r.compared++; mask(strings.TrimSpace(out.stdout)) != mask(want) {
		r.t.Fatalf("the page shows\n%s\nfor %s", want, out)
	}
}
