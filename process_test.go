package foldgraph_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

type trip struct {
	Leaves   string   `json:"leaves"`
	Quotes   int      `json:"quotes" fold:"sum"`
	Log      []string `json:"log" fold:"append"`
	Approved bool     `json:"approved"`
}

func tripGraph() *foldgraph.Graph[trip] {
	reserve := foldgraph.New[logged]("reserve")
	free := foldgraph.Node(reserve, "free", plain(func(undo foldgraph.Undoing[none, none, logged]) logged {
		return logs("free the " + undo.Update.Log[0] + ": " + undo.Cause.Code)
	}))
	seat := foldgraph.Node(reserve, "seat", returns(logs("seat")), foldgraph.Undo(free))
	room := foldgraph.Node(reserve, "room", returns(logs("room")), foldgraph.Undo(free))
	reserve.Edge(foldgraph.Start, seat)
	reserve.Edge(seat, room)

	b := foldgraph.New[trip]("trip", foldgraph.CodeVersion("1"))
	b.Limit("airline", foldgraph.Limit{Rate: "100/s"})
	type quoted struct {
		Quotes int `json:"quotes"`
	}
	quote := foldgraph.Node(b, "quote", func(ctx context.Context, _ *foldgraph.Task, airline string) (quoted, error) {
		if airline == "slow" {
			<-ctx.Done()
		}
		return quoted{1}, nil
	}, foldgraph.Limited("airline"), foldgraph.LimitKey("state"))
	reserved := b.Subgraph("reserve", must(reserve.Build()))
	approve := b.Approval("approve", foldgraph.Approval{
		Group: "managers", Need: 2, Form: map[string]any{"required": []string{"budget"}},
	})
	tooLate := b.SleepUntil("too_late", `state["leaves"]`)
	foldgraph.Route(b, foldgraph.Start, func(none) foldgraph.Next { return quote.SendEach([]string{"slow", "x", "y"}) }, quote)
	b.JoinFirst(2, []foldgraph.Target{quote}, reserved)
	b.Edge(reserved, approve, tooLate)
	b.JoinAny([]foldgraph.Target{approve, tooLate}, foldgraph.End)
	b.Edge(tooLate, foldgraph.Abort)
	return must(b.Build())
}

func TestATripThatIsNotApprovedInTimeIsUndone(t *testing.T) {
	ctx, engine := open(t)
	result, err := tripGraph().Run(ctx, engine, "t", trip{Leaves: "2020-01-31T09:00:00Z"})
	failsWith(t, err, "aborted")
	same(t, result.State.Quotes, 2)
	same(t, result.State.Log, []string{"seat", "room", "free the room: aborted", "free the seat: aborted"})
}

func TestOnlyThePresentUsersOfAGroupApproveATrip(t *testing.T) {
	ctx, engine := open(t)
	for _, name := range []string{"ann", "bob", "cat"} {
		must(engine.AddUser(ctx, foldgraph.User{Name: name, Groups: []string{"managers"}}))
	}
	check(engine.RemoveUser(ctx, "ann", foldgraph.Reason("has left")))
	says(t, errorOf(engine.AddUser(ctx, foldgraph.User{Name: "dan", Role: "boss"})), "boss")

	g := tripGraph()
	check(engine.Serve(ctx, g))
	leaves := time.Now().Add(time.Hour).Format(time.RFC3339)
	must(g.Run(ctx, engine, "t", trip{Leaves: leaves}, foldgraph.Detach()))
	var asked foldgraph.Result[trip]
	natstest.Eventually(t, "the question", func() bool {
		asked = must(g.State(ctx, engine, "t"))
		return len(asked.Interrupts) > 0
	})
	yes := map[string]any{"approved": true, "data": map[string]any{"budget": 900}}
	answer := func(actor string, value any) error {
		given := foldgraph.AnswerTo(asked.Interrupts[0].ID, value)
		return errorOf(g.Resume(ctx, engine, "t", given, foldgraph.Actor(actor), foldgraph.Detach()))
	}
	says(t, answer("ann", yes), "managers")
	says(t, answer("bob", true), "budget")
	check(answer("bob", yes))
	check(answer("cat", yes))
	same(t, must(g.Wait(ctx, engine, "t")).State, trip{leaves, 2, []string{"seat", "room"}, true})
}

func TestAResultWarnsThatItsRaceHasLostItsDeadline(t *testing.T) {
	ctx, engine := open(t)
	result := must(tripGraph().Run(ctx, engine, "t", trip{Leaves: "next week"}))
	same(t, result.Status, foldgraph.Interrupted)
	same(t, len(result.Warnings), 1)
	says(t, errors.New(result.Warnings[0]), `goes on without "too_late"`, "next week")
}
