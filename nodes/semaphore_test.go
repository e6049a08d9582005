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
	room, reply := new(Semaphore), strings.Repeat("x", semaphoreBytes/8)
	read := func(text string) (*permit, error) {
		s := &permit{semaphore: room}
		n, err := io.Copy(io.Discard, countingReader{stopped(t), s, strings.NewReader(text)})
		if err == nil && int(n) != len(text) {
			t.Fatalf("got %d of %d bytes", n, len(text))
		}
		return s, err
	}
	var last *permit
	for range 8 + heavySlots {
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
	last.release()
	if _, err := read(reply); err != nil {
		t.Fatal(err)
	}
}

func TestRepliesThatCannotWaitAreRefusedByName(t *testing.T) {
	room := new(Semaphore)
	first, second := &permit{semaphore: room}, &permit{semaphore: room}
	if err := first.add(maxUnreadBytes); err != nil {
		t.Fatal(err)
	}
	if err := second.add(1); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Fatalf("got %v", err)
	}
	first.release()
	if err := second.add(maxUnreadBytes); err != nil {
		t.Fatal(err)
	}
}

// Each task builds a request, waits for its answer, reads that in parts and decodes it. A deadlock fails the bubble.
func TestTasksOfAnyWeightAllFinishWithinTheRoom(t *testing.T) {
	const mostPerStage = 16 << 20
	synctest.Test(t, func(t *testing.T) {
		room := new(Semaphore)
		check := func(err error) {
			room.mutex.Lock()
			defer room.mutex.Unlock()
			if err != nil || room.bytes > semaphoreBytes+heavySlots*2*mostPerStage || len(room.holders) > heavySlots {
				t.Errorf("%d bytes and %d slots are taken: %v", room.bytes, len(room.holders), err)
			}
		}
		var running sync.WaitGroup
		for seed := range uint64(500) {
			running.Go(func() {
				dice, s := rand.New(rand.NewPCG(seed, 1)), &permit{semaphore: room}
				defer s.release()
				if dice.IntN(2) == 0 {
					check(s.AcquireSlot(t.Context()))
				}
				check(s.grow(t.Context(), dice.IntN(mostPerStage)>>dice.IntN(12)))
				s.releaseSlot()
				for range dice.IntN(5) {
					time.Sleep(time.Duration(dice.IntN(1000)) * time.Millisecond)
					check(s.grow(t.Context(), dice.IntN(mostPerStage/4)))
				}
				check(s.AcquireSlot(t.Context()))
				time.Sleep(time.Millisecond)
			})
		}
		running.Wait()
		if room.bytes != 0 || len(room.holders) != 0 || room.waiters.Len() != 0 {
			t.Errorf("%d bytes, %d slots and %d in line are left", room.bytes, len(room.holders), room.waiters.Len())
		}
	})
}

func TestTheWaitForRoomIsNoPartOfTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, began := new(Semaphore), time.Now()
		for range heavySlots {
			holder := &permit{semaphore: room}
			if err := holder.AcquireSlot(t.Context()); err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(time.Hour, holder.release)
		}
		ctx, clock, stop := startClock(t.Context(), time.Minute)
		defer stop()
		time.Sleep(time.Second)
		if err := (&permit{semaphore: room, clock: clock}).AcquireSlot(ctx); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		if took := time.Since(began); took != time.Hour+59*time.Second || !errors.Is(context.Cause(ctx), errTimeout) {
			t.Errorf("it ended after %v: %v", took, context.Cause(ctx))
		}
	})
}
