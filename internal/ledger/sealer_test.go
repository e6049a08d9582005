package ledger_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func TestEverySortOfThreadIsSealed(t *testing.T) {
	t.Parallel()
	w := withKey(t, logtest.NewBusy(t))
	running := w.sealer()
	first := must(running.Seal(t.Context()))(t).Checkpoint
	w.wantAllSealed(first)

	export := w.Export("nested")
	w.Delete("nested")
	file := must(audit.ReadFile("nested.jsonl", strings.NewReader(export)))(t)
	must(w.Engine.Import(t.Context(), ops.ImportRequest{File: file}))(t)
	must(w.Engine.Fork(t.Context(), ops.ForkRequest{Thread: "nested", Step: 1, To: "later fork"}))(t)
	w.Delete("reused")
	w.Report("reused")
	w.Report("plain")
	if report := w.Verify(w.request(first)); !report.OK || len(report.Ledger.Unsealed) == 0 {
		t.Fatalf("too new are %v, and the faults %v", report.Ledger.Unsealed, report.Faults)
	}
	second := must(running.Seal(t.Context()))(t)
	w.wantAllSealed(first)
	third := w.seal()
	if len(second.Refused)+len(third.Refused) > 0 || third.Checkpoint.Size != second.Checkpoint.Size+1 {
		t.Errorf("a new sealer must add only a heartbeat: %+v, then %+v", second, third)
	}
}

func TestARunningSealerRefusesARewrittenHead(t *testing.T) {
	t.Parallel()
	w, audited := newAudited(t)
	running := w.sealer()
	must(running.Seal(t.Context()))(t)
	sound := w.Stored("t")
	w.editLast("t", func(r *events.Record) { r.Actor = "eve" })
	for range 2 {
		if seal := must(running.Seal(t.Context()))(t); len(seal.Refused) != 1 || running.Stats().Refusals != 1 {
			t.Fatalf("it refuses %v, and has counted %+v", seal.Refused, running.Stats())
		}
	}
	w.Rebuild("t", sound)
	if seal := must(running.Seal(t.Context()))(t); len(seal.Refused) > 0 {
		t.Fatalf("it still refuses %v", seal.Refused)
	}
	w.wantAllSealed(audited)

	w.editLast("t", func(r *events.Record) { r.Actor = "eve" })
	other := logtest.Open(t, streams.Config{Conn: w.Store.Conn()}) // which has not cached the thread
	other.Delete("t")
	if deletions := w.wantAllSealed(audited).Ledger.Deletions; len(deletions) != 1 || !deletions[0].Incomplete {
		t.Errorf("the deletion hides the rewrite: %+v", deletions)
	}
}

func TestLeavesHoldNoValueAndNoOtherDigest(t *testing.T) {
	t.Parallel()
	w := withKey(t, logtest.New(t))
	w.Run(logtest.Nested, "t", `{}`)
	w.seal()
	w.Resume("t", "a secret")
	var subgraph string
	for _, step := range logtest.All(t, w.Steps(t.Context(), "t")) {
		subgraph = strings.Join(append(step.Children, subgraph), "")
	}
	w.Delete("t")
	erasure := ops.DeleteRequest{Caller: ops.Caller{Actor: "dave"}, Thread: "t", Erase: true}
	must(w.Engine.Delete(t.Context(), erasure))(t)
	w.Delete("t")

	digests, others := regexp.MustCompile(`"(\w+)":"[0-9a-f]{64}"`), regexp.MustCompile(`secret|Pay|checked`)
	for _, entry := range w.entries() {
		for _, found := range digests.FindAllStringSubmatch(string(entry.Data), -1) {
			if found[1] != "first" && found[1] != "head" {
				t.Errorf("a leaf has the digest %s", found[0])
			}
		}
		if others.Match(entry.Data) {
			t.Errorf("a leaf has a value, a question or a note: %s", entry.Data)
		}
	}
	told := func(thread string) (words []string) {
		for _, d := range must(w.Engine.Trail(t.Context(), ops.ThreadRequest{Thread: thread}))(t).Decisions {
			words = append(words, fmt.Sprint(d.Kind, " ", d.Node, " ", d.Actor, " ", d.Erased))
		}
		return words
	}
	logtest.WantJSON(t, told("t"),
		`["run  alice false", "answer approve bob false", "delete  carol false", "delete  dave true"]`)
	if got := told(subgraph); !slices.Contains(got, "answer approve bob false") {
		t.Errorf("the subgraph's trail is %q", got)
	}
}

// churn runs and deletes threads while two sealers race, and an auditor verifies.
func churn(t *testing.T, w *world) {
	w.Report("first")
	audited := w.seal().Checkpoint
	working, done := context.WithCancel(t.Context())
	var watchers, workers errgroup.Group
	for range 2 {
		sealer := w.sealer()
		watchers.Go(func() error {
			for working.Err() == nil {
				seal, err := sealer.Seal(t.Context())
				if err != nil || len(seal.Refused) > 0 || seal.Checkpoint.Origin != audited.Origin {
					return fmt.Errorf("the seal is %+v: %w", seal, err)
				}
			}
			return nil
		})
	}
	request := ops.VerifyRequest{VerifyRequest: w.request(audited)}
	watchers.Go(func() error {
		for working.Err() == nil {
			report, err := w.Engine.Verify(t.Context(), request)
			if err != nil || !report.OK {
				return fmt.Errorf("the report is %+v: %w", report, err)
			}
		}
		return nil
	})
	g := logtest.Parse(t, logtest.Counting(2))
	const threads, rounds = 3, 5
	for i := range threads {
		workers.Go(func() (err error) {
			thread := fmt.Sprint("t", i)
			for round := 0; round < rounds && err == nil; round++ {
				_, err = w.Engine.Run(t.Context(), ops.RunRequest{Graph: g, Thread: thread, Wait: ops.UntilStopped})
				if err == nil {
					_, err = w.Engine.DeleteThread(t.Context(), ops.DeleteRequest{Thread: thread})
				}
			}
			return err
		})
	}
	err := workers.Wait()
	done()
	check(t, watchers.Wait())
	check(t, err)
	w.seal()
	deletions := w.wantAllSealed(audited).Ledger.Deletions
	incomplete := slices.ContainsFunc(deletions, func(d audit.Deleted) bool { return d.Incomplete })
	if len(deletions) != threads*rounds || incomplete {
		t.Errorf("the deletions are %+v", deletions)
	}
}

func TestSealersDeletionsAndVerifyRace(t *testing.T) {
	t.Run("embedded", func(t *testing.T) { churn(t, withKey(t, logtest.New(t))) })
	t.Run("cluster", func(t *testing.T) {
		cfg := streams.Config{URL: natstest.NewCluster(t).URL(), Replicas: 3, Streams: 2}
		churn(t, withKey(t, logtest.Open(t, cfg)))
	})
}

func TestALeafMayBeLongerThanAMessage(t *testing.T) {
	t.Parallel()
	url := natstest.NewServer(t, func(o *server.Options) { o.MaxPayload = 2048 }).URL()
	w := withKey(t, logtest.Open(t, streams.Config{URL: url}))
	w.Run(logtest.Ledger, "t", `{}`)
	for range 300 { // more decisions than one leaf takes
		w.Update(`{"total": 1}`)
	}
	if checkpoint := w.seal().Checkpoint; checkpoint.Size != 3 {
		t.Errorf("want two leaves and a heartbeat in %v", checkpoint)
	}
	w.wantAllSealed(nil)
}

func TestAFullLedgerStillTakesADeletion(t *testing.T) {
	t.Parallel()
	w := withKey(t, logtest.Open(t, streams.Config{URL: natstest.NewServer(t).URL()}))
	w.Report("t")
	audited := w.seal().Checkpoint
	info := must(w.Store.JetStream().Stream(t.Context(), "FG_LEDGER"))(t).CachedInfo()
	info.Config.MaxBytes = int64(info.State.Bytes) + 10
	must(w.Store.JetStream().UpdateStream(t.Context(), info.Config))(t)
	w.Report("t")
	if _, err := w.sealer().Seal(t.Context()); ops.Code(err) != ops.StoreFull {
		t.Errorf("the seal gave %v", err)
	}
	w.Delete("t")
	if deletions := w.wantAllSealed(audited).Ledger.Deletions; len(deletions) != 1 {
		t.Errorf("the deletions are %+v", deletions)
	}
}

func TestStartOriginNamesTheKnownCheckpoint(t *testing.T) {
	t.Parallel()
	w, audited := newAudited(t)
	request := ops.StartOriginRequest{SealRequest: ops.SealRequest{KeyFile: w.keyFile}, Known: audited}
	after := must(w.Engine.StartOrigin(t.Context(), request))(t).Checkpoint
	restores := w.wantAllSealed(after).Ledger.Restores
	if len(restores) != 1 || restores[0].Origin != after.Origin || restores[0].Known.Text != audited.Text {
		t.Errorf("the restores are %+v", restores)
	}
	wantMentions(t, faultsOf(w.Verify(w.request(audited))), "restored from a backup")
	if report := w.verifyExport(w.Export("t")); !report.OK || report.Ledger.Checkpoint.Origin != audited.Origin {
		t.Errorf("an export gives %+v", report)
	}
}

func TestASealerThatRunsKeepsUp(t *testing.T) {
	t.Parallel()
	w, audited := newAudited(t)
	running, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	sealer := w.sealer()
	background.Go(func() { sealer.Run(running, 10*time.Millisecond) })
	for _, thread := range []string{"t", "new"} {
		w.Report(thread)
		natstest.Eventually(t, "a seal", func() bool { return len(w.Verify(w.request(audited)).Ledger.Unsealed) == 0 })
	}
	if w.wantAllSealed(audited).Ledger.Silence == nil {
		t.Error("the heartbeats give no longest silence")
	}
}
