package audit_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/views"
)

func TestAThreadThatTookTheIDOfADeletedOneFailsAgainstItsHead(t *testing.T) {
	t.Parallel()
	w := logtest.New(t)
	w.Report("t")
	heads := w.Heads()
	if first := all(t, w.Steps(t.Context(), "t"))[0]; first.Replaces != nil {
		t.Fatalf("a new ID replaces %+v", first.Replaces)
	}
	w.Delete("t")
	wantSound(t, w.Verify(audit.VerifyRequest{Against: heads}))

	w.Report("t")
	wantSound(t, w.Verify(audit.VerifyRequest{}))
	for _, thread := range []string{"", "t"} {
		report := w.Verify(audit.VerifyRequest{Thread: thread, Against: heads})
		if report.OK || len(report.Faults) != 1 || report.Faults[0].Thread != "t" {
			t.Fatalf("got %+v", report)
		}
	}
	for _, first := range []*views.StepInfo{all(t, w.Steps(t.Context(), "t"))[0],
		&all(t, w.History(t.Context(), "t"))[0].StepInfo} {
		if d := first.Replaces; d == nil || d.Actor != "carol" || d.Head != heads[0].Head {
			t.Errorf("step 0 replaces %+v", d)
		}
	}
}
