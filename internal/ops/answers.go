package ops

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/leaf/sshsign"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/users"
)

var errUnnamedSigned = refusal.WrongCall("a signed answer must name its interrupt")

// identify adds to the turn's stamp what the store knows of whoever gives these answers: the groups of a
// claimed name, and that their own key has signed. It returns the answers with what was signed.
func (e *Engine) identify(ctx context.Context, t *service.Turn, answers []events.Answer) ([]events.Answer, error) {
	if len(answers) == 0 {
		return nil, nil
	}
	signed := slices.ContainsFunc(answers, func(a events.Answer) bool { return a.Signature != nil })
	approves := slices.ContainsFunc(t.Interrupts(), func(ask events.Interrupt) bool { return ask.Approval != nil })
	if !signed && !approves || e.users == nil {
		return answers, nil
	}
	stamp := t.Stamp()
	user, err := e.users.Get(ctx, stamp.Actor)
	if err != nil && !errors.Is(err, users.ErrNoUser) {
		return nil, err
	}
	known := stamp.Credentials
	if known.Known() == events.Claimed {
		known.Groups = user.Groups
	}
	if signed {
		known.Grade, answers = events.Signed, slices.Clone(answers)
		for i := range answers {
			answers[i].Signature, err = checkSignature(t, user, answers[i])
			if err != nil {
				return nil, err
			}
		}
	}
	t.SetCredentials(known)
	return answers, nil
}

// checkSignature returns an answer's signature with its message, if the user's own key has made it.
func checkSignature(t *service.Turn, user User, answer events.Answer) (*events.Signature, error) {
	stamp := t.Stamp()
	if answer.Interrupt == "" || answer.Signature == nil {
		return nil, errUnnamedSigned
	}
	message, isOpen, err := statement(t.Thread.Thread, stamp.Actor, stamp.Reason, answer)
	if err != nil || !isOpen {
		return answer.Signature, err // the fold says which questions are open
	}
	key, err := sshsign.Verify(answer.Signature.SSH, message)
	if err != nil {
		return nil, refusal.Refused("the signature is bad: %w", err)
	}
	own, _, _, _, err := ssh.ParseAuthorizedKey([]byte(user.Key))
	if err != nil {
		return nil, refusal.Refused("the signature cannot be checked: no user %q has an SSH key in this store; "+
			"a key is given when its user is added", stamp.Actor)
	}
	if got, want := ssh.FingerprintSHA256(key), ssh.FingerprintSHA256(own); got != want {
		return nil, refusal.Refused("the signature is by the wrong key: by %s, and the key of %q is %s",
			got, stamp.Actor, want)
	}
	ask, _ := openQuestion(t.Thread.Thread, answer.Interrupt)
	if err := audit.CheckKeyUnused(ask, stamp.Actor, key); err != nil {
		return nil, err
	}
	return &events.Signature{Message: message, SSH: answer.Signature.SSH}, nil
}

func openQuestion(t *fold.Thread, id string) (_ events.Interrupt, isOpen bool) {
	for _, ask := range t.Interrupts() {
		if ask.ID == id {
			return ask, true
		}
	}
	return events.Interrupt{}, false
}

// statement is the text that an actor signs for an answer, if its question is open.
func statement(t *fold.Thread, actor, reason string, answer events.Answer) (text string, isOpen bool, _ error) {
	ask, isOpen := openQuestion(t, answer.Interrupt)
	if !isOpen {
		return "", false, nil
	}
	answer.Actor, answer.Reason = actor, reason
	text, err := events.StatementOf(t.Header().Thread, ask, answer)
	if err != nil {
		return "", false, refusal.WrongCall("the answer: %w", err)
	}
	return text, true, nil
}

// sign returns a request's answers with their signatures. It runs before the thread's
// actor is asked, since a key may wait for its owner's touch.
func (e *Engine) sign(ctx context.Context, request ResumeRequest) ([]events.Answer, error) {
	if err := e.admitWrite(ctx, request.Caller, runThreads, request.Thread); err != nil {
		return nil, err
	}
	unnamed := func(a events.Answer) bool { return a.Interrupt == "" }
	if len(request.Answers) == 0 || slices.ContainsFunc(request.Answers, unnamed) {
		return nil, errUnnamedSigned
	}
	t, err := e.reader.Open(ctx, request.Thread)
	if err != nil {
		return nil, err
	}
	answers := slices.Clone(request.Answers)
	for i, answer := range answers {
		answers[i].Signature = &events.Signature{} // for a closed question, as when the request is a repeat
		message, isOpen, err := statement(t.Thread, request.Actor, request.Reason, answer)
		if err == nil && isOpen {
			answers[i].Signature.SSH, err = sshsign.Sign(request.Signer, message)
		}
		if err != nil {
			return nil, refusal.WrongCall("cannot sign: %w", err)
		}
	}
	return answers, nil
}
