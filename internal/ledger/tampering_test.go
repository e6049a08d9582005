package ledger_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/logtest"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func backdate(r *events.Record) { r.Time = r.Time.Add(-time.Hour) }

// tamperings leave each chain sound in itself, so that only the ledger shows them.
var tamperings = []struct {
	name   string
	tamper func(*world)
	named  string
}{
	{"edits", func(w *world) { w.editLast("t", func(r *events.Record) { r.Actor = "eve" }) }, "it was rewritten:"},
	{"cuts", func(w *world) { w.Rebuild("t", w.Stored("t")[:4]) }, "it was cut short"},
	{"drops", func(w *world) { w.Rebuild("t", nil) }, "gone without a sealed deletion"},
	{"replaces", func(w *world) { w.Rebuild("t", nil); w.Report("t") }, "it was replaced"},
	{"back-dates", func(w *world) { w.editLast("t", backdate) }, "rewritten and back-dated"},
}

// newAudited returns a store with the threads "t" and "other", and the auditor's checkpoint.
func newAudited(t *testing.T) (*world, *ledger.Checkpoint) {
	w := withKey(t, logtest.New(t))
	w.Report("other")
	w.Report("t")
	return w, w.seal().Checkpoint
}

func TestAnOperatorWithTheKeyIsCaught(t *testing.T) {
	t.Parallel()
	for _, c := range tamperings {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w, audited := newAudited(t)
			c.tamper(w)
			if plain := w.Verify(audit.VerifyRequest{}); !plain.OK {
				t.Fatalf("the test's own chain is unsound: %v", plain.Faults)
			}
			sealer := w.sealer()
			seal := must(sealer.Seal(t.Context()))(t)
			if len(seal.Refused) != 1 || seal.Refused[0].Thread != "t" || sealer.Stats().Refusals != 1 {
				t.Errorf("the sealer refuses %v", seal.Refused)
			}
			request := w.request(audited)
			for _, request.Thread = range []string{"", "t"} {
				wantMentions(t, faultsOf(w.Verify(request)), `thread "t"`, c.named)
			}

			// The operator then seals the store afresh, and has the sealer forget what it had signed.
			w.replaceLedger(nil)
			check(t, os.Remove(w.keyFile+".checkpoint"))
			w.seal()
			w.seal()
			request.Thread, request.AcceptRestore = "", true
			wantMentions(t, faultsOf(w.Verify(request)), "does not extend the checkpoint", "rewritten")
		})
	}
}

func TestALeafOfAnotherHistoryIsCaught(t *testing.T) {
	t.Parallel()
	w, audited := newAudited(t)
	honest := w.entries()
	w.editLast("t", func(r *events.Record) { r.Actor = "eve" })
	w.replaceLedger(nil)
	withKey(t, w.World).seal()
	forged := slices.DeleteFunc(w.entries(), func(e streams.LedgerEntry) bool {
		return e.Topic != string(events.KeyOf("t"))
	})
	w.replaceLedger(slices.Concat(honest, forged))
	w.seal()
	wantMentions(t, faultsOf(w.Verify(w.request(audited))), "another history was sealed", "it was rewritten")
}

func TestALeafWithFalseDecisionsIsCaught(t *testing.T) {
	t.Parallel()
	w, audited := newAudited(t)
	entries := w.entries()
	for i := range entries {
		entries[i].Data = bytes.ReplaceAll(entries[i].Data, []byte("alice"), []byte("eve"))
	}
	w.replaceLedger(entries)
	wantMentions(t, faultsOf(w.Verify(w.request(audited))), "its leaves do not give the checkpoint")
	_, err := w.Engine.Seal(t.Context(), ops.SealRequest{KeyFile: w.keyFile})
	logtest.WantError(t, err, "its leaves do not give the checkpoint")

	w.replaceLedger(entries[:len(entries)-1])
	wantMentions(t, faultsOf(w.Verify(w.request(nil))), "the signature is missing")
	check(t, os.Remove(w.keyFile+".checkpoint"))
	w.seal()
	wantMentions(t, faultsOf(w.Verify(w.request(nil))), "other decisions than the records")
}

func TestALaterRecordWithAnEarlierTimeIsCaught(t *testing.T) {
	t.Parallel()
	w, audited := newAudited(t)
	w.Update(`{"summary": "changed"}`)
	w.editLast("t", backdate)
	w.Run(logtest.Remote, "made up", `{}`)
	w.editLast("made up", backdate)
	w.seal()
	report := w.Verify(w.request(audited))
	if len(report.Faults) != 2 {
		t.Fatalf("the faults are %v", report.Faults)
	}
	for _, fault := range report.Faults {
		wantMentions(t, fault.Cause, "it was back-dated")
	}
}

func TestARemovedUserOrDeploymentIsCaught(t *testing.T) {
	t.Parallel()
	w := withKey(t, logtest.New(t))
	must(w.Engine.AddUser(t.Context(), ops.AddUserRequest{User: ops.User{Name: "bob", Role: "user"}}))(t)
	check(t, w.Store.Deploy(t.Context(), streams.Deployment{Graph: "loan", Version: "1"}))
	first := w.seal().Checkpoint
	if second := w.seal().Checkpoint; first.Size != 3 || second.Size != 4 {
		t.Fatalf("the seals have %d and %d leaves", first.Size, second.Size)
	}
	w.wantAllSealed(first)
	w.Purge("FG_USERS", "user")
	w.Purge("FG_DATA", "deployment")
	wantMentions(t, faultsOf(w.Verify(w.request(first))), `the user "bob"`, `deployment of "loan"`)
}

func TestAnOldBackupIsCaught(t *testing.T) {
	t.Parallel()
	w, older := newAudited(t)
	running, backup := w.sealer(), w.entries()
	w.Report("lost")
	audited := must(running.Seal(t.Context()))(t).Checkpoint
	w.Rebuild("lost", nil)
	w.replaceLedger(backup)
	wantMentions(t, faultsOf(w.Verify(w.request(audited))), "rolled back", "old backup")

	after := must(running.Seal(t.Context()))(t).Checkpoint
	if after.Origin == audited.Origin || running.Stats().Restores != 1 || w.seal().Checkpoint.Origin != after.Origin {
		t.Fatalf("%v follows %v, with %+v", after, audited, running.Stats())
	}
	for _, against := range []*ledger.Checkpoint{older, audited} {
		request := w.request(against)
		wantMentions(t, faultsOf(w.Verify(request)), "restored from a backup")
		request.AcceptRestore = true
		report := w.Verify(request)
		if !report.OK || report.Ledger.Restores[0].Known.Text != audited.Text {
			t.Errorf("the restores are %v, and the faults %v", report.Ledger.Restores, report.Faults)
		}
	}
	w.wantAllSealed(after)

	// To accept a restore excuses nothing that the backup has.
	w.Rebuild("t", nil)
	request := w.request(audited)
	request.AcceptRestore = true
	wantMentions(t, faultsOf(w.Verify(request)), `thread "t"`, "gone")
}

func newSSHKey(t *testing.T) (_ ssh.Signer, public string) {
	_, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer := must(ssh.NewSignerFromKey(private))(t)
	return signer, string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func TestOneKeyCountsAsOnePerson(t *testing.T) {
	t.Parallel()
	const plain = "{name: pay, nodes: {ok: {approval: {signed: true, need: 3}}}, edges: [{from: START, to: ok}]}"
	const nested = "{name: outer, nodes: {sub: {graph: " + plain + "}}, edges: [{from: START, to: sub}]}"
	w := withKey(t, logtest.New(t))
	bob, bobs := newSSHKey(t)
	cat, cats := newSSHKey(t)
	for name, key := range map[string]string{"bob": bobs, "robert": bobs, "cat": cats} {
		user := ops.User{Name: name, Role: "user", Key: key}
		must(w.Engine.AddUser(t.Context(), ops.AddUserRequest{User: user}))(t)
	}
	for thread, definition := range map[string]string{"plain": plain, "nested": nested} {
		asked := w.Run(definition, thread, `{}`).Interrupts[0]
		approve := func(actor string, signer ssh.Signer) error {
			_, err := w.Engine.Resume(t.Context(), ops.ResumeRequest{
				Caller: ops.Caller{Actor: actor}, Thread: thread, Signer: signer, Wait: ops.UntilStopped,
				Answers: []events.Answer{{Interrupt: asked.ID, Value: true}},
			})
			return err
		}
		check(t, approve("bob", bob))
		logtest.WantError(t, approve("robert", bob), "has signed another answer")
		check(t, approve("cat", cat))
	}
	if report := w.Verify(audit.VerifyRequest{}); !report.OK {
		t.Fatalf("the faults are %v", report.Faults)
	}

	log := w.Stored("plain")
	isCats := func(e events.Event) bool { return bytes.Contains(e.Data, []byte(`"cat"`)) }
	w.Rebuild("plain", log[:slices.IndexFunc(log, isCats)+1])
	w.editLast("plain", func(r *events.Record) {
		signature := r.Answers[0].Signature
		signature.SSH = must(sshsign.Sign(bob, signature.Message))(t)
	})
	wantMentions(t, faultsOf(w.Verify(audit.VerifyRequest{})), `"cat"`, "has signed another answer")
}

func TestAForgedSignedAnswerIsCaught(t *testing.T) {
	t.Parallel()
	_, bobs := newSSHKey(t)
	operator, operators := newSSHKey(t)
	w := withKey(t, logtest.New(t))
	const signed = "{name: pay, nodes: {approve: {approval: {signed: true}}}, edges: [{from: START, to: approve}]}"
	asked := w.Run(signed, "t", `{}`).Interrupts[0]
	audited := w.seal().Checkpoint

	impostor := ops.User{Name: "bob", Role: "user", Key: operators}
	must(w.Engine.AddUser(t.Context(), ops.AddUserRequest{User: impostor}))(t)
	must(w.Engine.Resume(t.Context(), ops.ResumeRequest{
		Caller: ops.Caller{Actor: "bob"}, Thread: "t", Signer: operator, Wait: ops.UntilStopped,
		Answers: []events.Answer{{Interrupt: asked.ID, Value: true}},
	}))(t)
	w.seal()
	w.wantAllSealed(audited)
	request := w.request(audited)
	request.Signers = must(sshsign.ParseSigners("bob " + bobs))(t)
	wantMentions(t, faultsOf(w.Verify(request)), `the answer of "bob"`, "forged")
}
