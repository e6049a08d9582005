package foldgraph

import (
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/govalue"
)

// Approval says who must approve what. The zero value asks one person about all that the node reads.
type Approval struct {
	Show    string        // a script that makes all that an approver is shown
	Group   string        // that each approver must be in; without one, the thread's owner and operators may answer
	Not     string        // a script that lists those who may not answer
	Need    int           // how many different people must say yes; 1 by default
	Form    any           // a JSON Schema for an answer's data, as a map or a struct
	Expires time.Duration // after which it is not approved; never by default
	Signed  bool          // it takes only answers that are given with [Sign]
}

// Approval adds a node that waits, as one open interrupt, until enough people have said yes or one has
// said no. Answer it with [AnswerTo]: true, false, or a value with "approved" and "data". Its [Response]
// sees a reply with "approved", "expired", "by" and "answers". Without one, it writes those
// of them that the state has.
func (b *Builder[S]) Approval(name string, approval Approval, options ...NodeOption) Name {
	return b.add(name, "approval", b.draft.encodeKeys(name, approval.keys()), options)
}

func (approval Approval) keys() any {
	keys := struct {
		Show    string `json:"show,omitempty"`
		Group   string `json:"group,omitempty"`
		Not     string `json:"not,omitempty"`
		Need    int    `json:"need,omitempty"`
		Form    any    `json:"form,omitempty"`
		Expires string `json:"expires,omitempty"`
		Signed  bool   `json:"signed,omitempty"`
	}{approval.Show, approval.Group, approval.Not, approval.Need, approval.Form, "", approval.Signed}
	if approval.Expires != 0 {
		keys.Expires = approval.Expires.String()
	}
	return keys
}

// OpenApproval is where the approval of a [Question] stands.
type OpenApproval struct {
	Group  string
	Not    []string
	Need   int
	Form   any
	Signed bool
	By     []string // those who have said yes so far
}

func openApprovalOf(a *events.Approval) *OpenApproval {
	if a == nil {
		return nil
	}
	open := &OpenApproval{
		Group: a.Group, Not: slices.Clone(a.Not), Need: a.Need, Form: govalue.Clone(a.Form), Signed: a.Signed,
	}
	for _, answer := range a.Answers {
		open.By = append(open.By, answer.Actor)
	}
	return open
}

// Override lets a call go ahead that could pass an approval by, such as an Update. The
// reason takes the place of [Reason], and the history shows both.
func Override(reason string) CallOption {
	return callOption("Override", repeatable, func(s *settings) { s.Override, s.Reason = true, reason })
}

// Sign makes Resume or Stream sign each [AnswerTo] with the SSH key of the user whom [Actor] names.
func Sign(key ssh.Signer) CallOption {
	return callOption("Sign", []method{resumeMethod, streamMethod}, func(s *settings) { s.signer = key })
}
