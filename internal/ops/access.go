package ops

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
)

// This file holds all the rules on who may do what. A caller without a role has access
// to the store, and none of them applies.

// action is a kind of operation, with the roles that may ask for it. An admin always may.
type action struct {
	what  string
	roles []Role
	// ofStore marks what belongs to no graph, and so is closed to a role that is narrowed to some.
	ofStore bool
}

const (
	user     = events.RoleUser
	operator = events.RoleOperator
	auditor  = events.RoleAuditor
	admin    = events.RoleAdmin
)

var (
	readThreads   = action{what: "read threads and graphs", roles: []Role{user, operator, auditor}}
	runThreads    = action{what: "run, signal, cancel, resume or answer a thread", roles: []Role{user, operator}}
	editThreads   = action{what: "update, rewind or fork a thread", roles: []Role{user}}
	deleteThreads = action{what: "delete a thread", roles: []Role{user}}
	eraseThreads  = action{what: "erase a thread"}
	override      = action{what: "override an approval"}
	useOwnMemory  = action{what: "use their own memory", roles: []Role{user}}
	readMemory    = action{what: "read memory", roles: []Role{auditor}, ofStore: true}
	writeMemory   = action{what: "write memory", ofStore: true}
	readMetrics   = action{what: "read the metrics", roles: []Role{operator, auditor}, ofStore: true}
	readStore     = action{what: "read the whole store", roles: []Role{auditor}, ofStore: true}
	administer    = action{what: "administer the store", ofStore: true}
)

// permit refuses an action that a caller's role does not have.
func permit(by Caller, wanted action) error {
	switch {
	case by.Role == "":
		return nil
	case by.Role != admin && !slices.Contains(wanted.roles, by.Role):
		return refusal.Forbidden("%q has the role %s, which may not %s", by.Actor, by.Role, wanted.what)
	case wanted.ofStore && len(by.Graphs) > 0:
		return refusal.Forbidden("%q is narrowed to the graphs %q, and so may not %s", by.Actor, by.Graphs, wanted.what)
	}
	return nil
}

// MayAct reports whether a caller's role changes threads at all, for a front that would offer that.
func MayAct(by Caller) bool { return permit(by, runThreads) == nil }

// AdmitMetrics refuses a caller who may not read the process's metrics, which name every graph.
func (e *Engine) AdmitMetrics(ctx context.Context, by Caller) error {
	return e.admit(ctx, by, readMetrics)
}

// admitMemory is [Engine.admit] for an operation on memory. It returns the part that the caller reaches.
func (e *Engine) admitMemory(ctx context.Context, by Caller, wanted action) (*memory.Memory, error) {
	if by.Role == user {
		wanted = useOwnMemory
	}
	if err := e.admitOnStore(ctx, by, wanted); err != nil {
		return nil, err
	}
	if by.Role == user {
		return e.memory.ForUser(by.Actor), nil
	}
	return e.memory.ForNodesOf(by.NodeOf), nil
}

// ownerOf returns who owns the threads that a caller starts. Only the role user owns any.
func ownerOf(by Caller) string {
	if by.Role == user {
		return by.Actor
	}
	return ""
}

func seesAll(by Caller) bool { return by.Role != user && len(by.Graphs) == 0 }

func seesGraph(by Caller, name string) bool {
	return len(by.Graphs) == 0 || slices.Contains(by.Graphs, name)
}

// sees reports whether a thread, which may be deleted, is there for a caller. A subgraph
// goes by the graph of its outermost owner.
func (e *Engine) sees(ctx context.Context, by Caller, thread Summary) (bool, error) {
	switch {
	case by.Role == user && thread.User != by.Actor:
		return false, nil
	case len(by.Graphs) == 0:
		return true, nil
	case thread.Owner != "":
		owner, err := e.lastOf(ctx, thread.Owner)
		if owner == nil {
			return false, err
		}
		return e.sees(ctx, by, *owner)
	case thread.Graph == "": // it has had no run, and is there for whoever made it
		return thread.User == by.Actor || thread.Actor == by.Actor, nil
	}
	return seesGraph(by, thread.Graph), nil
}

// scopeOf is [Engine.sees] for a query of the index.
func scopeOf(by Caller) index.Scope {
	return index.Scope{Owner: ownerOf(by), Graphs: by.Graphs, Maker: by.Actor}
}

// lastOf sums up a thread's last record, which may be a tombstone. It is nil if there is none that can be read.
func (e *Engine) lastOf(ctx context.Context, thread string) (*Summary, error) {
	head, err := e.reader.Head(ctx, events.KeyOf(thread))
	if err != nil || head.Seq == 0 {
		return nil, err
	}
	header, err := history.HeaderOf(head)
	if err != nil {
		return nil, nil //nolint:nilerr // nobody can be shown to own it
	}
	return new(accessOf(header)), nil
}

// accessOf is the part of a record that says who sees its thread.
func accessOf(h *events.Header) Summary {
	return Summary{Thread: h.Thread, Owner: h.Owner, User: h.User, Graph: h.Graph, Actor: h.Actor, Status: h.Status}
}

// checkSeen refuses a thread that a caller does not see, in the same words as one that has never existed.
// last is nil for that.
func (e *Engine) checkSeen(ctx context.Context, by Caller, thread string, last *Summary) error {
	if last != nil {
		seen, err := e.sees(ctx, by, *last)
		if seen || err != nil {
			return err
		}
	}
	if by.Role == user {
		return fmt.Errorf("%w %q: none of yours has that ID, and %w", ErrNoThread, thread, errChosenID)
	}
	return fmt.Errorf("%w %q: none of the graphs %q has one with that ID", ErrNoThread, thread, by.Graphs)
}

// checkThread refuses a thread that a caller does not see.
func (e *Engine) checkThread(ctx context.Context, by Caller, thread string) error {
	if seesAll(by) {
		return nil
	}
	last, err := e.lastOf(ctx, thread)
	if err != nil {
		return err
	}
	return e.checkSeen(ctx, by, thread, last)
}

var (
	errChosenID = errors.New("a user's new thread has a UUID or a generated ID")
	uuidPattern = regexp.MustCompile(`^(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
)

// mayTake keeps a user from taking an ID such as loan-123 before its trigger does.
func mayTake(by Caller, thread string) bool {
	return by.Role != user || thread == by.Generated || uuidPattern.MatchString(thread)
}

// checkThreadOrNew is [Engine.checkThread] that also takes an ID which the caller may give a new thread.
// The ID of a deleted thread is free only to those who saw that, since the log keeps its tombstone.
func (e *Engine) checkThreadOrNew(ctx context.Context, by Caller, thread string) error {
	if seesAll(by) {
		return nil
	}
	last, err := e.lastOf(ctx, thread)
	switch {
	case err != nil, last == nil && mayTake(by, thread):
		return err
	case last != nil && last.Status == events.Deleted && !mayTake(by, thread):
		last = nil
	}
	return e.checkSeen(ctx, by, thread, last)
}

// checkNew is [Engine.checkThreadOrNew] for a request that asks for a new thread. An ID
// that the caller may not take is refused alike whether or not it is in use.
func (e *Engine) checkNew(ctx context.Context, by Caller, thread string) error {
	err := e.checkThreadOrNew(ctx, by, thread)
	if errors.Is(err, ErrNoThread) && !mayTake(by, thread) {
		return refusal.Forbidden("%w, and %q is neither; give a UUID, or no ID", errChosenID, thread)
	}
	return err
}

// seenAmong returns those of some threads that a caller sees.
func (e *Engine) seenAmong(ctx context.Context, by Caller, threads []Summary) (seen []Summary, _ error) {
	for _, thread := range threads {
		isSeen, err := e.sees(ctx, by, thread)
		if err != nil {
			return nil, err
		}
		if isSeen {
			seen = append(seen, thread)
		}
	}
	return seen, nil
}
