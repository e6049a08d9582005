package audit

import (
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/fold"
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
		switch {
		case err != nil:
			t.fail(r.Step, seq, "the answer of %q to %q was edited or forged, since its signature is bad: %v",
				answer.Actor, answer.Question.Node, err)
		case t.signers != nil && !t.signers.Allows(answer.Actor, key, answer.Time.Std()):
			t.fail(r.Step, seq, "the answer of %q to %q is signed by the key %s, which the allowed signers "+
				"do not give them at that time: it was forged, or the list lacks their key",
				answer.Actor, answer.Question.Node, ssh.FingerprintSHA256(key))
		}
	}
}
