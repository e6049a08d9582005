package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ledger"
)

const sealedLoan = `
name: loan
state: {customer: {}, verdict: {}}
nodes:
  approve:
    approval: {show: '{"question": "QUESTION" + "-MARK", "of": state["customer"]}'}
edges: [{from: START, to: approve}]
`

// newSealedSite has the thread t1, which waits for an approval, and the auditor's checkpoint.txt.
func newSealedSite(t *testing.T) *site {
	s := newSite(t)
	s.write("loan.yaml", sealedLoan)
	s.engine("run", "loan.yaml", "--thread", "t1", "--actor", "alice", "--input", `{"customer": "VALUE-MARK"}`).
		is(events.Interrupted)
	s.write("checkpoint.txt", s.engine("seal", "--key", "seal.key").ok().stdout)
	return s
}

func (s *site) verifySealed(flags ...string) *exited {
	s.t.Helper()
	return s.replay(append([]string{"verify", "--key", "seal.key.pub", "--against", "checkpoint.txt"}, flags...)...)
}

func TestAnErasedThreadKeepsItsTrailAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newSealedSite(t)
	s.engine("resume", "t1", "--interrupt", s.state("t1").Interrupts[0].ID,
		"--value", "true", "--actor", "bob", "--reason", "NOTE-MARK").is(events.Done)
	s.verifySealed().ok().prints("Too new to be sealed", `"t1": its last 2 records`)
	marks := []string{"VALUE-MARK", "QUESTION-MARK", "NOTE-MARK"}
	for _, mark := range marks {
		if len(s.streamsWith(mark)) == 0 {
			t.Fatalf("no file has %s before the erasure", mark)
		}
	}
	s.engine("delete", "t1", "--erase", "--actor", "carol", "--reason", "asked").ok()
	s.verifySealed().ok().prints(`Deleted: "t1"`, "by carol", "the deletion is too new to be sealed")
	s.engine("seal", "--key", "seal.key").ok()

	report := decode[audit.Report](s.verifySealed("--json").ok())
	if d := report.Ledger.Deletions; len(d) != 1 || !d[0].Signed || !d[0].Erased || d[0].Incomplete {
		t.Errorf("the deletions are %+v", d)
	}
	s.replay("history", "t1").ok().prints("the sealer's word", "run by alice [claimed]",
		"approved at approve by bob [claimed]", `erased by carol ("asked")`)
	if trail := decode[ledger.Trail](s.replay("history", "t1", "--json").ok()); !trail.Signed {
		t.Errorf("the trail is %+v", trail)
	}
	for _, mark := range marks {
		if found := s.streamsWith(mark); len(found) > 0 {
			t.Errorf("%s is still in %v", mark, found)
		}
	}
}

func TestAnExportCarriesItsProof(t *testing.T) {
	t.Parallel()
	s := newSealedSite(t)
	s.engine("resume", "t1", "--interrupt", s.state("t1").Interrupts[0].ID,
		"--value", "true", "--actor", "bob").is(events.Done)
	s.write("t1.jsonl", s.replay("export", "t1").ok().stdout)
	s.verifySealed("--file", "t1.jsonl").ok().prints("not that nothing came later", "its last 2 records")

	s.engine("run", "loan.yaml", "--thread", "new", "--input", `{"customer": 1}`).ok()
	s.write("new.jsonl", s.replay("export", "new").ok().stdout)
	s.replay("verify", "--file", "new.jsonl", "--key", "seal.key.pub").exits(1, "signature is missing")
	s.engine("import", "t1.jsonl", "--data", "other").ok()
	s.engine("seal", "--key", "other.key", "--data", "other").ok()
	s.replay("verify", "--file", "t1.jsonl", "--key", "other.key.pub").exits(1, "another key signed it")
}

func TestARestoredBackupStartsANewOrigin(t *testing.T) {
	t.Parallel()
	s := newSealedSite(t)
	if err := os.CopyFS(filepath.Join(s.dir, "backup"), os.DirFS(s.data)); err != nil {
		t.Fatal(err)
	}
	s.engine("resume", "t1", "--interrupt", s.state("t1").Interrupts[0].ID,
		"--value", "false", "--actor", "bob").ok()
	s.write("checkpoint.txt", s.engine("seal", "--key", "seal.key").ok().stdout)

	s = s.withEnv("FOLDGRAPH_DATA=backup")
	s.verifySealed("--accept-restore").exits(1, "rolled back")
	s.engine("seal", "--key", "seal.key").exits(0, "a new origin begins")
	s.verifySealed().exits(1, "restored from a backup").prints("--accept-restore")
	s.verifySealed("--accept-restore").ok().prints("Restored from a backup")
	s.write("checkpoint.txt", s.engine("seal", "--key", "seal.key").ok().stdout)
	s.verifySealed().ok()
}

func TestWrongKeysAndCheckpointsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSealedSite(t)
	s.engine("run", "loan.yaml", "--data", "other", "--input", `{"customer": 1}`).ok()
	s.replay("verify", "--data", "other", "--key", "seal.key.pub").exits(1, "signature is missing")
	s.write("other.txt", s.engine("seal", "--key", "other.key", "--data", "other").ok().stdout)

	s.engine("seal").exits(2, "--key FILE is missing")
	s.engine("seal", "--key", "typo.key").exits(2, "sealed with another")
	s.engine("seal", "--key", "seal.key.pub").exits(2, "not a private seal key")
	s.engine("seal", "--key", "other.key").exits(1, "another key signed it")
	s.engine("serve", "--seal-key", "other.key").exits(1, "another key signed it")
	s.replay("verify", "--key", "seal.key").exits(2, "it is the private key")
	s.replay("verify", "--key", "other.key.pub").exits(1, "another key signed it")
	s.replay("verify", "--key", "seal.key.pub", "--against", "other.txt").exits(1, "another key signed it")
	s.replay("verify", "--key", "seal.key.pub", "--against", "loan.yaml").exits(2, "give a checkpoint")
	s.replay("verify", "--against", "checkpoint.txt").exits(2, "--key")
	s.replay("verify", "--accept-restore").exits(2, "needs --key and --against")

	saved := s.engine("seal", "--key", "seal.key").ok().stdout
	s.write("checkpoint.txt", "\uFEFF"+strings.ReplaceAll(saved, "\n", "\r\n")+"\r\n")
	s.verifySealed().ok()
}

func TestAFoldServiceSealsUntilItStops(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("loan.yaml", sealedLoan)
	service := s.start("engine", "serve", "loan.yaml", "--seal-key", "seal.key", "--http", "0")
	var ready struct {
		HTTP  string `json:"http"`
		Token string `json:"token"`
	}
	noError(t, events.Unmarshal([]byte(service.firstLine()), &ready))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, ready.HTTP+"/metrics", nil)
	noError(t, err)
	request.Header.Set("Authorization", "Bearer "+ready.Token)
	response, err := http.DefaultClient.Do(request)
	noError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil || !strings.Contains(string(metrics), "foldgraph_seal_refusals_total 0") {
		t.Errorf("the metrics lack the sealer's: %v\n%s", err, metrics)
	}
	s.replay("verify", "--key", "seal.key.pub").ok()
	s.engine("run", "loan", "--thread", "t1", "--input", `{"customer": 1}`).is(events.Interrupted)
	service.signal(os.Interrupt)
	service.wait().ok()
	report := decode[audit.Report](s.replay("verify", "--key", "seal.key.pub", "--json").ok())
	if report.Sealed != 1 || len(report.Ledger.Unsealed) > 0 {
		t.Errorf("%d threads are sealed, and these are not: %v", report.Sealed, report.Ledger.Unsealed)
	}
}
