//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"
)

type faultKind string

const (
	killFault  faultKind = "kill"
	pauseFault faultKind = "pause"
	cutFault   faultKind = "cut"
)

var faultKinds = []faultKind{killFault, pauseFault, cutFault}

// nemesis harms one server, one fold service and one worker at a time.
type nemesis struct {
	tally
	cluster *faultCluster
	roles   []faultRole
	runs    func() int // how many have begun
}

type faultRole struct {
	name    string
	victims []*victim
	longest time.Duration
}

func newNemesis(c *faultCluster, runs func() int) *nemesis {
	return &nemesis{cluster: c, runs: runs, roles: []faultRole{
		{"server", c.servers, *faultHold}, {"service", c.services, *faultHold / 4}, {"worker", c.workers, *faultHold / 4},
	}}
}

// done reports whether there have been so many faults, and every kind for every role.
func (n *nemesis) done(least int) bool {
	kinds, total := n.size()
	return total >= least && kinds == len(faultKinds)*len(n.roles)
}

// run returns with everything healed.
func (n *nemesis) run(ctx context.Context) {
	var roles sync.WaitGroup
	for i, role := range n.roles {
		roles.Go(func() {
			if err := n.torment(ctx, role, seeded(i)); err != nil {
				n.cluster.t.Error(err)
			}
		})
	}
	roles.Wait()
}

func (n *nemesis) torment(ctx context.Context, role faultRole, random *rand.Rand) error {
	upTo := func(most time.Duration) time.Duration {
		return most/8 + time.Duration(random.Int64N(int64(most-most/8)))
	}
	for {
		for _, i := range random.Perm(len(faultKinds)) {
			kind := faultKinds[i]
			if !idle(ctx, upTo(*faultHold/6)) {
				return nil
			}
			victims := slices.DeleteFunc(slices.Clone(role.victims), func(v *victim) bool { return v.spared && kind == killFault })
			v, hold := victims[random.IntN(len(victims))], upTo(role.longest)
			harm := n.harm
			if role.name == "server" {
				harm = n.harmServer
				if leader := n.cluster.logLeader(ctx); random.IntN(3) == 0 && leader != nil {
					v = leader
				}
			}
			began := time.Now()
			if err := harm(ctx, v, kind, hold); err != nil {
				return fmt.Errorf("%s %s: %w", kind, v.name, err)
			}
			n.cluster.t.Logf("%s %s %s for %.1fs, over after %.1fs", began.Format(time.TimeOnly), kind, v.name, hold.Seconds(), time.Since(began).Seconds())
			if n.add(role.name + "-" + string(kind)); role.name == "server" {
				n.awaitProgress(ctx)
			}
		}
	}
}

// awaitProgress spreads the servers' faults over the load. One election after
// another would leave no work to harm.
func (n *nemesis) awaitProgress(ctx context.Context) {
	for goal := n.runs() + *faultRuns/40; n.runs() < goal; {
		if !idle(ctx, 100*time.Millisecond) {
			return
		}
	}
}

// harmServer waits for the cluster to recover, so that the next fault leaves a majority.
func (n *nemesis) harmServer(ctx context.Context, v *victim, kind faultKind, hold time.Duration) error {
	began := time.Now()
	if err := n.harm(ctx, v, kind, hold); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); ; {
		if time.Sleep(500 * time.Millisecond); n.cluster.logLeader(context.WithoutCancel(ctx)) != nil {
			break
		}
		if time.Now().After(deadline) {
			return errors.New("the cluster did not recover")
		}
	}
	if kind != killFault {
		n.cluster.noteCutOff(began, time.Now())
	}
	return nil
}

func (n *nemesis) harm(ctx context.Context, v *victim, kind faultKind, hold time.Duration) error {
	if !v.running() {
		return fmt.Errorf("it had exited by itself: %s", &v.stderr)
	}
	switch kind {
	case killFault:
		v.kill()
		idle(ctx, hold)
		return n.cluster.revive(v)
	case pauseFault:
		err := v.cmd.Process.Signal(syscall.SIGSTOP)
		idle(ctx, hold)
		return errors.Join(err, v.cmd.Process.Signal(syscall.SIGCONT))
	default:
		for _, c := range v.cables {
			c.cut()
			defer c.mend()
		}
		idle(ctx, hold)
		return nil
	}
}
