package service

import (
	"testing"
	"testing/synctest"
)

func TestASubgraphThatHasStartedWaitsBehindFewThatHaveNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const newcomers = 10 * logSlots
		s := &Service{ctx: t.Context(), families: families{byRoot: map[string]*family{}}}
		admitted := make(chan *share, newcomers+1)
		enter := func(isNewcomer bool) *share {
			sh := &share{s: s}
			sh.join("root", 1)
			go func() {
				sh.beginRound(isNewcomer)
				admitted <- sh
			}()
			return sh
		}
		for range newcomers {
			enter(true)
		}
		synctest.Wait()
		started := enter(false)
		synctest.Wait()

		before := 0
		for sh := <-admitted; sh != started; sh = <-admitted {
			before++
			sh.endRound(true)
			synctest.Wait()
		}
		if before > 2*logSlots {
			t.Errorf("it came after %d others", before)
		}
	})
}
