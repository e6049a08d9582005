package audit

import (
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
)

// takeDecision checks the signatures in a record, and notes its override. The fold
// has made sure that each signature's message tells of its own answer.
func (t *threadCheck) takeDecision(e fold.Effects, seq uint64) {
	r := e.Record
	if d := e.Decision; d.Override {
		t.totals.Overrides++
		t.overrides = append(t.overrides, fmt.Sprintf("override: %s at step %d by %q (%s) at %v, for the reason %q",
			d.Kind, r.Step, d.Actor, d.Grade, r.Time, d.Reason))
	}
	for _, answer := range e.Answered {
		if answer.Signature == nil {
			continue
		}
		if r.Owner == "" { // a subgraph has copies of its owner's
			t.totals.Signed++
		}
		key, err := sshsign.Verify(answer.Signature.SSH, answer.Signature.Message)
		if err != nil {
			t.fail(r.Step, seq, "the answer of %q to %q was edited or forged, since its signature is bad: %v",
				answer.Actor, answer.Question.Node, err)
			continue
		}
		if err := CheckKeyUnused(answer.Question.Interrupt, answer.Actor, key); err != nil {
			t.fail(r.Step, seq, "it takes an answer that the rules refuse, so it was forged: %v", err)
		}
		if t.signers != nil && !t.signers.Allows(answer.Actor, key, answer.Time.Std()) {
			t.fail(r.Step, seq, "the answer of %q to %q is signed by the key %s, which the allowed signers "+
				"do not give them at that time: it was forged, or the list lacks their key",
				answer.Actor, answer.Question.Node, ssh.FingerprintSHA256(key))
		}
	}
}

// CheckKeyUnused refuses a key that has signed someone else's answer to an open approval, since two names with
// one key are one person. The fold has the other rules of an approval, but reads no signature.
func CheckKeyUnused(ask events.Interrupt, actor string, key ssh.PublicKey) error {
	if ask.Approval == nil {
		return nil
	}
	fingerprint := ssh.FingerprintSHA256(key)
	for _, earlier := range ask.Approval.Answers {
		if earlier.Signature == nil || earlier.Actor == actor {
			continue
		}
		used, err := sshsign.Verify(earlier.Signature.SSH, earlier.Signature.Message)
		if err != nil {
			return refusal.Refused("the earlier answer of %q has a bad signature: %w", earlier.Actor, err)
		}
		if ssh.FingerprintSHA256(used) == fingerprint {
			return refusal.Refused("%q may not answer the approval %q: their key %s has signed another answer "+
				"to it, and it needs %d different people", actor, ask.Node, fingerprint, ask.Approval.Need)
		}
	}
	return nil
}
