package e2e

import (
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

// racingQuestion keeps both its subgraphs running while the question is open, and after it is withdrawn.
const racingQuestion = `
name: g
state: {answer: {}}
nodes:
  outer:
    graph:
      state: {answer: {}}
      nodes:
        inner:
          graph:
            state: {answer: {}}
            nodes:
              ask: {script: '{"answer": interrupt("which?")}'}
              withdrawn: {signal: withdrawn}
              hold: {signal: go}
            edges: [{from: START, to: [ask, withdrawn]}, {from: [ask, withdrawn], to: hold, wait: any}]
      edges: [{from: START, to: inner}]
edges: [{from: START, to: outer}]`

func TestAQuestionThatRacesInASubgraph(t *testing.T) {
	t.Parallel()
	s := newSite(t).withEnv("NATS_URL=" + natstest.NewServer(t).URL())
	s.start("engine", "serve", s.write("g.yaml", racingQuestion)).firstLine()
	awaitQuestions := func(thread string, count int) {
		eventually(t, "the questions of "+thread, func() bool { return len(s.state(thread).Interrupts) == count })
	}
	for _, c := range []struct {
		thread, values string
		command        []string
	}{
		{"answered", `{"answer": 7}`, []string{"resume", "answered", "--value", "7", "--detach"}},
		{"withdrawn", `{}`, []string{"signal", "withdrawn", "withdrawn"}},
	} {
		s.engine("run", "g", "--thread", c.thread, "--detach").ok()
		awaitQuestions(c.thread, 1)
		s.engine(c.command...).ok()
		awaitQuestions(c.thread, 0)
		s.engine("signal", c.thread, "go").ok()
		eventually(t, "the end of "+c.thread, func() bool { return s.state(c.thread).Status == events.Done })
		wantJSON(t, s.state(c.thread).Values, c.values)
	}
	s.replay("verify").ok()
}
