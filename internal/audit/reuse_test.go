package audit

import "testing"

func TestAThreadThatTookTheIDOfADeletedOneFailsAgainstItsHead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.report("t")
	heads := w.heads()
	if first := all(t, w.Steps(t.Context(), "t"))[0]; first.Replaces != nil {
		t.Fatalf("a new ID replaces %+v", first.Replaces)
	}
	w.delete("t")
	wantSound(t, w.verify(VerifyRequest{Against: heads}))

	w.report("t")
	wantSound(t, w.verify(VerifyRequest{}))
	for _, thread := range []string{"", "t"} {
		report := w.verify(VerifyRequest{Thread: thread, Against: heads})
		if report.OK || len(report.Faults) != 1 || report.Faults[0].Thread != "t" {
			t.Fatalf("got %+v", report)
		}
	}
	for _, first := range []*StepInfo{all(t, w.Steps(t.Context(), "t"))[0], &all(t, w.History(t.Context(), "t"))[0].StepInfo} {
		if d := first.Replaces; d == nil || d.Actor != "carol" || d.Head != heads[0].Head {
			t.Errorf("step 0 replaces %+v", d)
		}
	}
}
