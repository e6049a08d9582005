package events

// Approval makes an interrupt one that only certain people may answer. It stays open until it is decided.
type Approval struct {
	Group  string   `json:"group,omitzero"`  // that each giver must be in
	User   string   `json:"user,omitzero"`   // who owns the thread, and may answer if there is no group
	Not    []string `json:"not,omitzero"`    // those who may not answer
	Need   int      `json:"need"`            // how many must say yes
	Form   any      `json:"form,omitzero"`   // a JSON Schema for an answer's data
	Signed bool     `json:"signed,omitzero"` // each answer must be signed
	// Answers are those so far, which all say yes.
	Answers []Answer `json:"answers,omitzero"`
}

// Signature is an actor's own proof of an answer.
type Signature struct {
	Message string `json:"message"` // the text of a [Statement]
	SSH     string `json:"ssh"`     // of that text, as ssh-keygen -Y sign prints it
}

// Statement is what the giver of an answer signs.
type Statement struct {
	Thread    string `json:"thread"`
	Interrupt string `json:"interrupt"`
	Question  Digest `json:"question"` // of the JSON of the value that was shown
	Actor     string `json:"actor"`
	Answer    any    `json:"answer"`
	Reason    string `json:"reason"`
}

// StatementOf returns the text to sign for an answer to a question. Its bytes are part of the stored format.
func StatementOf(thread string, question Interrupt, answer Answer) (string, error) {
	shown, err := AppendValue(nil, question.Value)
	if err != nil {
		return "", err
	}
	text, err := Marshal(Statement{
		Thread: thread, Interrupt: question.ID, Question: DigestOf(shown),
		Actor: answer.Actor, Answer: answer.Value, Reason: answer.Reason,
	})
	return string(text) + "\n", err
}

// Relayed lists all the questions that are open in a subgraph which is still running.
type Relayed struct {
	Task       int         `json:"task"`
	Interrupts []Interrupt `json:"interrupts"`
}
