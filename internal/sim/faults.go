package sim

import (
	"math/rand/v2"
	"time"
)

// fault is a kind of thing that goes wrong.
type fault string

const (
	crash           fault = "crash"
	drain           fault = "drain"
	pause           fault = "pause"
	slowCall        fault = "slow call"
	lostCall        fault = "lost call"
	lostAck         fault = "lost ack"
	lateCall        fault = "late call" // it takes effect after its sender has given up
	tornRead        fault = "torn read" // the log moves between two pages
	doubleWrite     fault = "duplicated write"
	strayWrite      fault = "stray write"
	doubleWake      fault = "duplicated wake-up"
	lostLiveEvent   fault = "lost live event"
	deadWorker      fault = "dead worker"
	lostQueue       fault = "lost queue"
	lostSnapshot    fault = "lost snapshot"
	corruptSnapshot fault = "corrupt snapshot"
	goneCaller      fault = "caller gives up"
)

// faultRates are the highest chances of each fault, at each opportunity for it.
var faultRates = []struct {
	fault
	most float64
}{
	{crash, 0.06}, {drain, 0.02}, {pause, 0.05}, {slowCall, 0.05}, {lostCall, 0.03}, {lostAck, 0.06}, {lateCall, 0.06},
	{tornRead, 0.2}, {doubleWrite, 0.3}, {strayWrite, 0.2}, {doubleWake, 0.3}, {lostLiveEvent, 0.8}, {deadWorker, 0.3},
	{lostQueue, 0.3}, {lostSnapshot, 0.5}, {corruptSnapshot, 0.5}, {goneCaller, 0.4},
}

// chooseFaults leaves out some kinds and weighs the others, since a fault that is
// always there hides the bugs that need its absence.
func chooseFaults(d dice) map[fault]float64 {
	rates := map[fault]float64{}
	for _, f := range faultRates {
		if d.chance(0.6) {
			rates[f.fault] = f.most * d.Float64()
		}
	}
	return rates
}

// strikes decides whether a fault happens now.
func (w *world) strikes(f fault) bool {
	if rate := w.rates[f]; rate == 0 || !w.chance(rate) {
		return false
	}
	w.report.Faults[string(f)]++
	w.note("fault: %s", f)
	return true
}

// latency is one way across the network.
func (w *world) latency() time.Duration {
	if w.strikes(slowCall) {
		return w.upTo(3 * time.Second)
	}
	return w.upTo(w.network)
}

type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) upTo(most time.Duration) time.Duration { return 1 + time.Duration(d.Int64N(int64(most))) }

// spread is as likely to be a thousandth of most as to be near it.
func (d dice) spread(most time.Duration) time.Duration { return d.upTo(most >> d.IntN(11)) }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }
