package ledger_test

import (
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func TestASelectionNamesATamperedThreadAndTellsNothingOfIt(t *testing.T) {
	t.Parallel()
	for _, c := range tamperings {
		w, audited := newAudited(t)
		c.tamper(w)
		var request ops.EvidenceRequest
		request.VerifyRequest = w.request(audited)
		cases := map[string]*audit.Case{}
		report := must(w.Engine.Evidence(t.Context(), request, func(c *audit.Case) error {
			cases[c.Thread] = c
			return nil
		}))(t)
		tampered, other := cases["t"], cases["other"]
		if report.OK || tampered == nil || tampered.Result != nil || len(tampered.Entries) > 0 {
			t.Fatalf("%s: it tells %+v", c.name, tampered)
		}
		wantMentions(t, tampered.Faults[0].Cause, c.named)
		if other.Result == nil || other.Audited != other.Records {
			t.Errorf("%s: of the other thread it tells %+v", c.name, other)
		}
	}
}

// sealingWriter seals while an export is under way.
type sealingWriter struct {
	strings.Builder
	world *world
}

func (s *sealingWriter) Write(data []byte) (int, error) {
	s.world.seal()
	return s.Builder.Write(data)
}

func TestAllProofsOfASelectionAreForOneCheckpoint(t *testing.T) {
	t.Parallel()
	w, audited := newAudited(t)
	w.Publish("other", strings.Repeat("x", 1<<17)) // more than the export buffers
	out := &sealingWriter{world: w}
	must(w.Engine.ExportSelection(t.Context(), ops.SelectionRequest{}, out))(t)
	file := must(audit.ReadFile("all.jsonl", strings.NewReader(out.String())))(t)
	defer file.Close()
	if report := must(audit.Verify(t.Context(), file, w.request(audited)))(t); !report.OK || report.Sealed != 2 {
		t.Errorf("verify gives %+v", report)
	}
}
