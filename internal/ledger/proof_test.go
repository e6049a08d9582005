package ledger_test

import (
	"strings"
	"testing"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/formats/proof"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
)

func (w *world) verifyExport(export string) *audit.Report {
	file := must(audit.ReadFile("t.jsonl", strings.NewReader(export)))(w.t)
	return must(ops.OnFile(file).Verify(w.t.Context(), ops.VerifyRequest{VerifyRequest: w.request(nil)}))(w.t)
}

func (w *world) proofIn(export string) string {
	file := must(audit.ReadFile("t.jsonl", strings.NewReader(export)))(w.t)
	return must(file.Prove(w.t.Context(), file.Thread()))(w.t)
}

func TestAnOutsideParserReadsOurCheckpointAndProof(t *testing.T) {
	t.Parallel()
	w, _ := newAudited(t)
	verifier := must(note.NewVerifier(w.publicText()))(t)
	for range 9 { // trees of several shapes
		head := w.Report("t").Head
		ours := w.seal().Checkpoint
		checkpoint, extensions, _, err := log.ParseCheckpoint([]byte(ours.Text), verifier.Name(), verifier)
		check(t, err)
		var theirs proof.TLogProof
		text := w.proofIn(w.Export("t"))
		check(t, theirs.Unmarshal([]byte(text)))
		if string(theirs.Marshal()) != text || string(theirs.Checkpoint) != ours.Text || len(extensions) > 0 {
			t.Fatalf("they read %q as %+v", text, theirs)
		}
		var path tlog.RecordProof
		for _, hash := range theirs.Hashes {
			path = append(path, hash)
		}
		leaf := tlog.RecordHash(theirs.ExtraData)
		check(t, tlog.CheckRecord(path, int64(checkpoint.Size), tlog.Hash(checkpoint.Hash), int64(theirs.Index), leaf))
		wantMentions(t, string(theirs.ExtraData), string(head))
	}
}

func TestAnExportMustHaveTheHeadThatItsProofNames(t *testing.T) {
	t.Parallel()
	for _, c := range tamperings {
		if c.name == "drops" { // there is nothing to export
			continue
		}
		w, _ := newAudited(t)
		c.tamper(w)
		wantMentions(t, faultsOf(w.verifyExport(w.Export("t"))), c.named)
	}

	w, _ := newAudited(t)
	export := w.Export("t")
	quoted := func(text string) string { return string(must(events.Marshal(text))(t)) }
	own := w.proofIn(export)
	for cause, forged := range map[string]string{
		"is not of this thread":      w.proofIn(w.Export("other")),
		"is not in the checkpoint":   strings.Replace(own, "index 1", "index 0", 1),
		"bad signature":              strings.Replace(own, "\n3\n", "\n4\n", 1),
		"is not a c2sp.org/tlog-pro": "nonsense",
		"its signature is missing":   "",
	} {
		wantMentions(t, faultsOf(w.verifyExport(strings.Replace(export, quoted(own), quoted(forged), 1))), cause)
	}
}

func TestAnExportNeedsTheProofOfASubgraphThatASealedStepHasFolded(t *testing.T) {
	t.Parallel()
	w := withKey(t, logtest.New(t))
	w.Run(logtest.Nested, "t", `{}`)
	w.Resume("t", true)
	w.seal()
	export := w.Export("t")
	if report := w.verifyExport(export); !report.OK || report.Sealed != 2 {
		t.Fatalf("the export gives %+v", report)
	}
	at := strings.LastIndex(export, `"proof"`)
	stripped := export[:at] + `"other"` + export[at+len(`"proof"`):]
	wantMentions(t, faultsOf(w.verifyExport(stripped)), "the signature of its subgraph")
}
