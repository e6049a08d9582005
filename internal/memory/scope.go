package memory

import (
	"slices"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// usersRoot is the namespace under which each user has a part of their own.
const usersRoot = "users"

// scope is how much of the memory a view reaches. Its zero value is all of it.
type scope struct {
	user   string // under users, only this part
	shared bool   // and all that is not under users
}

// ForUser returns the view that reaches only what is under users/NAME.
func (m *Memory) ForUser(name string) *Memory { return m.within(scope{user: name}) }

// ForNodesOf returns the view for the nodes of a user's threads: all but the other parts of users.
// For a thread that nobody owns, the name is empty and the view is the whole.
func (m *Memory) ForNodesOf(name string) *Memory { return m.within(scope{user: name, shared: true}) }

func (m *Memory) within(s scope) *Memory {
	view := *m
	view.scope = s
	return &view
}

func (s scope) own() Namespace { return Namespace{usersRoot, s.user} }

func (s scope) reaches(ns Namespace) bool {
	return s.user == "" || ns.hasPrefix(s.own()) || s.shared && !ns.hasPrefix(Namespace{usersRoot})
}

// check refuses a namespace that is out of reach, whether or not it holds anything.
func (s scope) check(ns Namespace) error {
	switch {
	case s.reaches(ns):
		return nil
	case s.shared:
		return refusal.Forbidden("%s is out of reach: under %s, the nodes of a thread of %q reach only %s",
			ns, usersRoot, s.user, s.own())
	}
	return refusal.Forbidden("%s is out of reach: the user %q reaches only the memory under %s", ns, s.user, s.own())
}

// narrow returns the prefix to search in place of one, which may be wider than the scope.
func (s scope) narrow(prefix Namespace) (Namespace, error) {
	switch {
	case s.reaches(prefix):
		return prefix, nil
	case s.own().hasPrefix(prefix):
		return s.own(), nil
	}
	return nil, s.check(prefix)
}

// keep drops what is out of reach. It comes before ranking, so that no score or count tells of that.
func (s scope) keep(all hits) hits {
	if s.user == "" {
		return all
	}
	return slices.DeleteFunc(all, func(h hit) bool { return !s.reaches(h.entry.space.namespace) })
}
