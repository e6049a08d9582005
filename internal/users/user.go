// Package users keeps who may use a store: each user's role, groups and SSH key, and the hash
// of their token. Every change is kept, and every read asks the stream's leader, so a removal
// holds at once in all processes.
package users

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	maxNameBytes = 256
	maxListed    = 100 // groups, and graphs
)

// Role says what a user may do.
type Role = events.Role

// The roles.
const (
	RoleUser     = events.RoleUser
	RoleOperator = events.RoleOperator
	RoleAuditor  = events.RoleAuditor
	RoleAdmin    = events.RoleAdmin
)

// Roles lists them all.
var Roles = []Role{RoleUser, RoleOperator, RoleAuditor, RoleAdmin}

// reserved are the actors that the engine records where nobody is named.
var reserved = []string{"http", "nats", "expiry", "callback"}

// User is a person or a program with a token of its own.
type User struct {
	Name   string   `json:"user"`
	Role   Role     `json:"role"`
	Groups []string `json:"groups,omitzero"`
	Graphs []string `json:"graphs,omitzero"` // that the role is narrowed to; none is all
	Key    string   `json:"key,omitzero"`    // an SSH public key, as in authorized_keys
}

// Change is a user as somebody added or removed them.
type Change struct {
	User
	Removed bool         `json:"removed,omitzero"`
	Actor   string       `json:"actor,omitzero"`
	Grade   events.Grade `json:"grade,omitzero"`
	Reason  string       `json:"reason,omitzero"`
	Time    events.Time  `json:"time"`
	// Seq orders the changes to all users.
	Seq uint64 `json:"-"`
}

// normalized checks a new user, and returns them as they are stored.
func (u User) normalized() (_ User, err error) {
	if err := checkName("a user's name", u.Name); err != nil {
		return u, err
	}
	switch {
	case strings.ContainsAny(u.Name, ":/"):
		return u, refusal.WrongCall("the name %q has a colon or a slash; choose one without", u.Name)
	case slices.Contains(reserved, u.Name):
		return u, refusal.WrongCall("the name %q is recorded where nobody is named; choose another", u.Name)
	case !slices.Contains(Roles, u.Role):
		return u, refusal.WrongCall("there is no role %q; use user, operator, auditor or admin", u.Role)
	}
	u.Groups, err = nameSet("group", u.Groups)
	if err != nil {
		return u, err
	}
	u.Graphs, err = nameSet("graph", u.Graphs)
	if err != nil || u.Key == "" {
		return u, err
	}
	u.Key, err = publicKey(u.Key)
	return u, err
}

func checkName(what, name string) error {
	switch {
	case name == "" || len(name) > maxNameBytes:
		return refusal.WrongCall("%s has 1 to %d bytes, and this one has %d", what, maxNameBytes, len(name))
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return refusal.WrongCall("%s must be printable text, and %q is not", what, name)
	case strings.TrimSpace(name) != name:
		return refusal.WrongCall("%s must not begin or end with a space, and %q does", what, name)
	}
	return nil
}

func nameSet(kind string, names []string) ([]string, error) {
	if len(names) > maxListed {
		return nil, refusal.WrongCall("a user has at most %d %ss, and this one has %d", maxListed, kind, len(names))
	}
	for _, name := range names {
		if err := checkName("a "+kind+"'s name", name); err != nil {
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// publicKey drops a key's comment. Its errors never quote the text, which may be a private key.
func publicKey(text string) (string, error) {
	if strings.Contains(text, "PRIVATE KEY") {
		return "", refusal.WrongCall("the key is a private one; give the public key, whose file ends in .pub")
	}
	key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return "", refusal.WrongCall("the key is not an SSH public key; give a file such as ~/.ssh/id_ed25519.pub")
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(rest); err == nil {
		return "", refusal.WrongCall("the file has several keys, and a user has one; give a file with only that")
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))), nil
}
