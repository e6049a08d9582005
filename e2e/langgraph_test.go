//go:build node && unix

package e2e

import (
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
	s.start("engine", "serve", s.write("chat.yaml", file)).firstLine()
	worker := command("work", "chat:graph")

	t.Log(s.start("python3", programs+"/check.py").wait().ok())
	worker.signal(syscall.SIGTERM)
	if logged := worker.wait().ok().stderr; strings.Contains(logged, "WARNING") {
		t.Errorf("the agent's worker has warned:\n%s", logged)
	}
	t.Log(s.replay("verify").ok())
	command("export", "missing:graph").wait().exits(2, "no module 'missing'")
}
