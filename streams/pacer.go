package streams

import (
	"sync"
	"time"
)

const (
	// From sureBatch messages a batch always pays, on a server that is known to fsync. Below that it
	// depends on the disk, and under minBatch it pays so seldom that nothing is spent on finding out.
	minBatch  = 12
	sureBatch = 48
	// batchOverhead is a batch's fixed cost, counted in the messages that it holds.
	batchOverhead = 250
	// probeEvery is how often the way that seems slower is measured again.
	probeEvery = 64
)

// pacer decides when messages go to the server as an atomic batch.
//
// One server fsyncs each message by itself, so batches are its group commit. It
// stages each in temporary files, which makes them several times slower than
// plain messages without fsync. Replicated streams have a group commit of their own.
//
// So it measures both ways. No fixed threshold serves: with 16 threads, one of 48
// took 1.7 times as long on a server that fsyncs, and one of 12 took 9 times as
// long on a server that does not.
type pacer struct {
	replicated bool
	lazy       func() bool
	// known is false for an existing server, which does not tell clients how it syncs.
	known bool

	mu       sync.Mutex
	rounds   int
	each     time.Duration // what a message costs by itself
	together time.Duration // and in a batch, counting batchOverhead
}

// gathers reports whether it can pay to make calls wait for each other.
func (p *pacer) gathers() bool { return !p.replicated && !p.lazy() }

func (p *pacer) surelyBatches(messages int) bool {
	return p.known && messages >= sureBatch && p.gathers()
}

func (p *pacer) wantsBatch(messages int) bool {
	if messages < 2 || !p.gathers() {
		return false
	}
	if p.surelyBatches(messages) {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	pays := p.together*time.Duration(messages+batchOverhead) < p.each*time.Duration(messages)
	if messages < minBatch {
		return pays && p.together > 0
	}
	p.rounds++
	return pays != (p.rounds%probeEvery == 0)
}

func (p *pacer) sentEach(messages int, took time.Duration) {
	if messages >= minBatch && p.gathers() {
		p.note(&p.each, took/time.Duration(messages))
	}
}

func (p *pacer) batched(messages int, took time.Duration) {
	p.note(&p.together, took/time.Duration(messages+batchOverhead))
}

// note moves an average quickly down and slowly up, since a stall says little.
func (p *pacer) note(average *time.Duration, cost time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case *average == 0:
		*average = cost
	case cost < *average:
		*average = (*average + cost) / 2
	default:
		*average += min(cost-*average, *average) / 4
	}
}
