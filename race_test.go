package foldgraph_test

import (
	"context"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph"
)

func TestJoinFirstTakesTheFirstSendsAndEndsTheContextsOfTheRest(t *testing.T) {
	ctx, e := open(t)
	began, ended := make(chan none), make(chan none)
	b := foldgraph.New[logged]("quorum", foldgraph.CodeVersion("1"))
	bureau := foldgraph.Node(b, "bureau", func(ctx context.Context, _ task, name string) (logged, error) {
		if name == "slow" {
			close(began)
			<-ctx.Done()
			close(ended)
		}
		<-began
		return logs(name), nil
	})
	score := foldgraph.Node(b, "score", returns(logs("score")))
	never := b.Sleep("never", time.Hour)
	send := func(none) foldgraph.Next { return bureau.SendEach([]string{"slow", "b", "c"}) }
	foldgraph.Route(b, foldgraph.Start, send, bureau)
	b.JoinFirst(2, []foldgraph.Target{bureau}, score)
	b.JoinFirst(2, []foldgraph.Target{bureau}, never)
	b.JoinAny([]foldgraph.Target{score, never}, foldgraph.End)

	var abandoned []string
	for event, err := range must(b.Build()).Stream(ctx, e, "t", logged{}) {
		check(err)
		if event.Kind == foldgraph.EventTaskEnd && event.Error != nil {
			abandoned = append(abandoned, event.Node+" "+string(event.Error.Code))
		}
		if event.Kind == foldgraph.EventStop {
			same(t, event.Result.State.Log, []string{"b", "c", "score"})
		}
	}
	same(t, abandoned, []string{"bureau abandoned", "never abandoned"})
	<-ended
}
