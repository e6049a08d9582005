package e2e

import (
	"strings"
	"testing"
)

func TestCancelUndoesWithNoFoldService(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	file := s.write("pay.yaml", `
name: pay
state: {log: {reducer: append}}
nodes:
  pay: {script: '{"log": ["paid"]}', undo: refund}
  book: {script: 'fail("outage")'}
  refund: {script: '{"log": [state["cause"]["message"]]}'}
edges: [{from: START, to: pay}, {from: pay, to: book}]`)
	s.engine("run", file, "--thread", "t", "--input", "{}")
	cancelled := parseJSON(t, s.engine("cancel", "t", "--reason", "withdrawn").ok().stdout).(map[string]any)
	wantJSON(t, []any{cancelled["status"], cancelled["undone"], cancelled["values"]},
		`["cancelled",true,{"log":["paid","withdrawn"]}]`)
	for output, want := range map[string]string{
		s.replay("history", "t").ok().stdout: "next is the undo of pay",
		s.engine("draw", file).ok().stdout:   "-. undo .->",
		s.engine("resume", "t").stderr:       "cannot be resumed",
	} {
		if !strings.Contains(output, want) {
			t.Errorf("%q is not in:\n%s", want, output)
		}
	}
	s.replay("verify").ok()
	s.replay("try", file).ok()
}
