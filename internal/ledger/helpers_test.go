package ledger_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

var check, wantMentions = logtest.Check, logtest.WantMentions

func must[T any](v T, err error) func(testing.TB) T { return logtest.Must(v, err) }

// world is a store with its seal key.
type world struct {
	*logtest.World
	t       testing.TB
	keyFile string
}

func withKey(t testing.TB, w *logtest.World) *world {
	return &world{World: w, t: t, keyFile: filepath.Join(t.TempDir(), "seal.key")}
}

func (w *world) sealer() *ledger.Sealer {
	w.t.Helper()
	return must(w.Engine.OpenSealer(w.t.Context(), ops.SealRequest{KeyFile: w.keyFile}))(w.t)
}

func (w *world) seal() *ledger.Seal {
	w.t.Helper()
	return must(w.sealer().Seal(w.t.Context()))(w.t)
}

func (w *world) publicText() string {
	return strings.TrimSpace(string(must(os.ReadFile(w.keyFile + ".pub"))(w.t)))
}

func (w *world) request(against *ledger.Checkpoint) audit.VerifyRequest {
	return audit.VerifyRequest{Key: must(ledger.ParsePublicKey(w.publicText()))(w.t), Checkpoint: against}
}

// wantAllSealed wants a store that verifies, and has nothing too new.
func (w *world) wantAllSealed(against *ledger.Checkpoint) *audit.Report {
	w.t.Helper()
	report := w.Verify(w.request(against))
	if !report.OK || report.Sealed != report.Threads || len(report.Ledger.Unsealed) > 0 {
		w.t.Fatalf("%d of %d threads are sealed, and not %v; faults: %v",
			report.Sealed, report.Threads, report.Ledger.Unsealed, report.Faults)
	}
	return report
}

func (w *world) entries() []streams.LedgerEntry {
	end := must(w.Store.LedgerEnd(w.t.Context(), streams.AllTopics))(w.t)
	return logtest.All(w.t, w.Store.ReadLedger(w.t.Context(), streams.AllTopics, 0, end))
}

// replaceLedger puts other entries in the ledger's place, as a restore or an operator would.
func (w *world) replaceLedger(entries []streams.LedgerEntry) {
	check(w.t, w.Store.JetStream().DeleteStream(w.t.Context(), "FG_LEDGER"))
	check(w.t, w.Store.AppendLedger(w.t.Context(), streams.AllTopics, 0, entries))
}

// editLast changes a thread's last record, which leaves its chain sound.
func (w *world) editLast(thread string, edit func(*events.Record)) {
	log := w.Stored(thread)
	last := &log[len(log)-1]
	record := must(events.ParseRecord(last.Data))(w.t)
	edit(record)
	last.Data = must(events.Marshal(record))(w.t)
	w.Rebuild(thread, log)
}

func faultsOf(report *audit.Report) string {
	var text strings.Builder
	for _, fault := range report.Faults {
		text.WriteString(fault.String() + "\n")
	}
	return text.String()
}
