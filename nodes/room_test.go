package nodes

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// stopped returns a context with which a task fails where it would wait.
func stopped(t *testing.T) context.Context {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	return ctx
}

func TestRepliesWaitForRoomAndSomeAlwaysFinish(t *testing.T) {
	room, reply := new(Room), strings.Repeat("x", roomBytes/8)
	read := func(text string) (*share, error) {
		s := &share{room: room}
		n, err := io.Copy(io.Discard, roomReader{stopped(t), s, strings.NewReader(text)})
		if err == nil && int(n) != len(text) {
			t.Fatalf("got %d of %d bytes", n, len(text))
		}
		return s, err
	}
	var last *share
	for range 8 + roomTurns {
		var err error
		last, err = read(reply)
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := read(reply); !errors.Is(err, context.Canceled) {
		t.Fatalf("a reply went past the bound: %v", err)
	}
	if _, err := read("a small one needs no room"); err != nil {
		t.Fatal(err)
	}
	last.leave()
	if _, err := read(reply); err != nil {
		t.Fatal(err)
	}
}

func TestRepliesThatCannotWaitAreRefusedByName(t *testing.T) {
	room := new(Room)
	first, second := &share{room: room}, &share{room: room}
	if err := first.add(maxRoomBytes); err != nil {
		t.Fatal(err)
	}
	if err := second.add(1); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Fatalf("got %v", err)
	}
	first.leave()
	if err := second.add(maxRoomBytes); err != nil {
		t.Fatal(err)
	}
}

// Each task builds a request, waits for its answer, reads that in parts and decodes it. A deadlock fails the bubble.
func TestTasksOfAnyWeightAllFinishWithinTheRoom(t *testing.T) {
	const mostPerStage = 16 << 20
	synctest.Test(t, func(t *testing.T) {
		room := new(Room)
		check := func(err error) {
			room.mutex.Lock()
			defer room.mutex.Unlock()
			if err != nil || room.bytes > roomBytes+roomTurns*2*mostPerStage || len(room.holders) > roomTurns {
				t.Errorf("%d bytes and %d turns are taken: %v", room.bytes, len(room.holders), err)
			}
		}
		var running sync.WaitGroup
		for seed := range uint64(500) {
			running.Go(func() {
				dice, s := rand.New(rand.NewPCG(seed, 1)), &share{room: room}
				defer s.leave()
				if dice.IntN(2) == 0 {
					check(s.TakeTurn(t.Context()))
				}
				check(s.grow(t.Context(), dice.IntN(mostPerStage)>>dice.IntN(12)))
				s.endTurn()
				for range dice.IntN(5) {
					time.Sleep(time.Duration(dice.IntN(1000)) * time.Millisecond)
					check(s.grow(t.Context(), dice.IntN(mostPerStage/4)))
				}
				check(s.TakeTurn(t.Context()))
				time.Sleep(time.Millisecond)
			})
		}
		running.Wait()
		if room.bytes != 0 || len(room.holders) != 0 || room.line.Len() != 0 {
			t.Errorf("%d bytes, %d turns and %d in line are left", room.bytes, len(room.holders), room.line.Len())
		}
	})
}

func TestTheWaitForRoomIsNoPartOfTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, began := new(Room), time.Now()
		for range roomTurns {
			holder := &share{room: room}
			if err := holder.TakeTurn(t.Context()); err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(time.Hour, holder.leave)
		}
		ctx, clock, stop := startClock(t.Context(), time.Minute)
		defer stop()
		time.Sleep(time.Second)
		if err := (&share{room: room, clock: clock}).TakeTurn(ctx); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		if took := time.Since(began); took != time.Hour+59*time.Second || !errors.Is(context.Cause(ctx), errTimeout) {
			t.Errorf("it ended after %v: %v", took, context.Cause(ctx))
		}
	})
}
