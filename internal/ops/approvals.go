package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/service"
	"github.com/foldgraph/foldgraph/internal/users"
)

// Approval is all that an approver is shown. It has nothing else of its thread.
type Approval struct {
	ID      string      `json:"id"` // of its interrupt
	Graph   string      `json:"graph"`
	Node    string      `json:"node"`
	Value   any         `json:"value"`
	Form    any         `json:"form,omitzero"`
	Group   string      `json:"group,omitzero"`
	Need    int         `json:"need"`
	Given   int         `json:"given"` // how many have said yes so far
	Signed  bool        `json:"signed"`
	Since   events.Time `json:"since"`
	Expires events.Time `json:"expires,omitzero"`
	// Thread is set for a caller who sees it, and for one who must sign it with the answer.
	Thread string `json:"thread_id,omitzero"`
}

// Question is an approval, or with no Need any other open interrupt.
type Question struct {
	Approval
	Default any // the answer to a plain question that expires

	thread string // whoever sees it
}

// openApproval is an approval with the thread that takes its answers.
type openApproval struct {
	events.Interrupt
	thread Summary
	since  events.Time
}

// Approvals lists the approvals that a caller may answer now, oldest first. Someone
// with access to the store who gives no name gets them all.
func (e *Engine) Approvals(ctx context.Context, by Caller) (list []Approval, _ error) {
	all, err := e.answerable(ctx, by, isApproval)
	for _, open := range all {
		list = append(list, open.Approval)
	}
	return list, err
}

func isApproval(ask events.Interrupt) bool { return ask.Approval != nil }

// answerable lists those of the wanted questions that are for a caller to answer.
func (e *Engine) answerable(ctx context.Context, by Caller, wanted func(events.Interrupt) bool) ([]Question, error) {
	if err := e.admit(ctx, by, readThreads); err != nil {
		return nil, err
	}
	known, err := e.credentialsOf(ctx, by)
	if err != nil {
		return nil, err
	}
	all, err := e.openApprovals(ctx, by, wanted)
	if err != nil {
		return nil, err
	}
	var list []Question
	nameless := by.Role == "" && !fold.NamesSomebody(by.Actor)
	for _, open := range all {
		seen, err := e.sees(ctx, by, open.thread)
		if err != nil {
			return nil, err
		}
		mayAnswer := seen && MayAct(by)
		if open.Approval != nil {
			mayAnswer = nameless || fold.CheckApprover(open.Interrupt, by.Actor, known) == nil
		}
		if expired := open.Expires != 0 && open.Expires <= now(); mayAnswer && !expired {
			list = append(list, Question{open.shown(seen), open.Default, open.thread.Thread})
		}
	}
	return list, nil
}

func (o openApproval) shown(withThread bool) Approval {
	rules := cmp.Or(o.Approval, &events.Approval{})
	shown := Approval{
		ID: o.ID, Graph: o.thread.Graph, Node: o.Node, Value: o.Value, Form: rules.Form, Group: rules.Group,
		Need: rules.Need, Given: len(rules.Answers), Signed: rules.Signed, Since: o.since, Expires: o.Expires,
	}
	if withThread || rules.Signed {
		shown.Thread = o.thread.Thread
	}
	return shown
}

// credentialsOf gives a name that is only claimed the groups of the user of that name.
func (e *Engine) credentialsOf(ctx context.Context, by Caller) (events.Credentials, error) {
	if by.Known() != events.Claimed || e.users == nil {
		return by.Credentials, nil
	}
	named, err := e.users.Get(ctx, by.Actor)
	if errors.Is(err, users.ErrNoUser) {
		err = nil
	}
	return events.Credentials{Groups: named.Groups}, err
}

// openApprovals folds each thread of the caller's graphs that waits for an answer, whoever owns it.
func (e *Engine) openApprovals(
	ctx context.Context, by Caller, wanted func(events.Interrupt) bool,
) (all []openApproval, _ error) {
	asking, err := e.askingThreads(ctx)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(DefaultParallel)
	for _, thread := range asking {
		asks := slices.ContainsFunc(thread.Waiting, isQuestion)
		if !asks || thread.Status == events.Cancelled || !seesGraph(by, thread.Graph) {
			continue
		}
		group.Go(func() error {
			found, err := e.approvalsOf(ctx, thread, wanted)
			mutex.Lock()
			defer mutex.Unlock()
			all = append(all, found...)
			return err
		})
	}
	err = group.Wait()
	slices.SortFunc(all, func(a, b openApproval) int {
		return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.ID, b.ID))
	})
	return all, err
}

// askingThreads lists at least the threads that wait for an answer, and no subgraph.
func (e *Engine) askingThreads(ctx context.Context) ([]Summary, error) {
	if e.index != nil {
		return index.Asking(ctx, e.index)
	}
	listing, err := e.views.List(ctx)
	return listing.Threads, err
}

func isQuestion(wait events.Wait) bool { return wait.Kind == "interrupt" }

// approvalsOf finds none in a thread that is damaged, or deleted by now.
func (e *Engine) approvalsOf(
	ctx context.Context, thread Summary, wanted func(events.Interrupt) bool,
) (found []openApproval, _ error) {
	t, err := e.reader.Open(ctx, thread.Thread)
	switch Code(err) {
	case "":
	case Closed, Unavailable:
		return nil, err
	default:
		return nil, nil
	}
	since := thread.Waiting[slices.IndexFunc(thread.Waiting, isQuestion)].Since
	for _, ask := range t.Interrupts() {
		if wanted(ask) {
			found = append(found, openApproval{ask, thread, since})
		}
	}
	return found, nil
}

// ApproveRequest answers the approval whose ID the answer names.
type ApproveRequest struct {
	Caller
	Answer events.Answer
}

// Approve answers an approval, also of a thread that the caller does not see, and tells nothing of that.
// To one who neither sees its thread nor is in its group, an approval does not exist.
func (e *Engine) Approve(ctx context.Context, request ApproveRequest) error {
	by, id := request.Caller, request.Answer.Interrupt
	if err := e.admitWrite(ctx, by, runThreads); err != nil {
		return err
	}
	all, err := e.openApprovals(ctx, by, isApproval)
	if err != nil {
		return err
	}
	unknown := fmt.Errorf("%w %.80q: none with that ID is open to you; it may have been decided", ErrNoApproval, id)
	at := slices.IndexFunc(all, func(open openApproval) bool { return open.ID == id })
	if at < 0 {
		return unknown
	}
	seen, err := e.sees(ctx, by, all[at].thread)
	if err != nil {
		return err
	}
	if group := all[at].Approval.Group; !seen && (group == "" || !slices.Contains(by.Groups, group)) {
		return unknown
	}
	_, err = e.runner.Do(ctx, service.Operation{
		Caller: by, Thread: all[at].thread.Thread, StartsWork: true,
		Decide: func(t *service.Turn) (*fold.Proposal, error) {
			if !slices.ContainsFunc(t.Interrupts(), func(ask events.Interrupt) bool { return ask.ID == id }) {
				return nil, unknown // the fold's refusal would show the thread's other questions
			}
			if err := unlessCancelled(t); err != nil {
				return nil, err
			}
			answers, err := e.identify(ctx, t, []events.Answer{request.Answer})
			if err != nil {
				return nil, err
			}
			return t.ResumeRun(answers, nil)
		},
	})
	if Code(err) == UnknownThread {
		return unknown
	}
	return err
}
