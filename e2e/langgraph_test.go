//go:build node && unix

package e2e

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"
)

// TestLangGraphPrograms serves LangGraph's prebuilt agent with the package's commands. Then check.py runs
// that and its other programs both in LangGraph and here, and replay verifies them without Python.
func TestLangGraphPrograms(t *testing.T) {
	t.Parallel()
	programs := repoPath("sdk/python/tests/bridge")
	s := newSite(t).withEnv("PYTHONPATH="+repoPath("sdk/python/src")+":"+programs, "ENGINE="+binary("engine"))
	command := func(args ...string) *process {
		return s.start("python3", append([]string{"-m", "foldgraph"}, args...)...)
	}
	s.write("noisy.py", "print('loading')\nfrom chat import graph\n")
	file := command("export", "noisy.py:graph", "--name", "chat").wait().ok().stdout
	s.start("engine", "serve", s.write("chat.yaml", file), "--sync", "lazy").firstLine()
	worker := command("work", "chat:graph")

	t.Log(s.start("python3", programs+"/check.py").wait().ok())
	worker.signal(syscall.SIGTERM)
	if logged := worker.wait().ok().stderr; strings.Contains(logged, "WARNING") {
		t.Errorf("the agent's worker has warned:\n%s", logged)
	}
	t.Log(s.replay("verify").ok())
	if events := s.replay("events", "chat", "--json").ok().stdout; strings.Count(events, "Where are") != 1 {
		t.Errorf("the log should hold the question once, and not again for each tool call:\n%s", events)
	}
	spent := "SELECT sum(input_tokens) AS input, sum(output_tokens) AS output FROM tasks WHERE thread = 'chat'"
	wantJSON(t, json.RawMessage(s.replay("sql", spent, "--json").ok().stdout), `[{"input": 5, "output": 2}]`)
	command("export", "missing:graph").wait().exits(2, "no module 'missing'")
}

func TestTheLangGraphPageRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t).withEnv("PYTHONPATH=" + repoPath("sdk/python/src"))
	program := namedBlock.FindStringSubmatch(readPage(t, "docs/langgraph.md"))
	s.write(program[1], program[2])
	file := s.start("python3", "-m", "foldgraph", "export", "app:graph").wait().ok().stdout
	s.start("engine", "serve", s.write("app.yaml", file)).firstLine()
	s.start("python3", "-m", "foldgraph", "work", "app:graph")
	s.engine("run", "app", "--thread", "t1", "--input", `{"notes": ["draft"]}`).ok()
	if out := s.engine("resume", "t1", "--value", `"fine"`).ok(); !strings.Contains(out.stdout, `["draft","fine"]`) {
		t.Error(out)
	}
}
