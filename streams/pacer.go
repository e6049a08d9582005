package streams

import (
	"sync"
	"time"
)

const (
	// minBatch is where a batch starts to pay on one server, which stages it in
	// temporary files: that costs as much as this many fsynced messages.
	minBatch = 16
	// probeEvery is how often a server of unknown sync mode is sent the slower way.
	probeEvery = 64
)

// pacer decides when messages go to the server as an atomic batch.
//
// One server fsyncs each message by itself, so batches are its group commit.
// Without fsync they are several times slower than plain messages. Replicated
// streams have a group commit of their own.
type pacer struct {
	replicated bool
	lazy       func() bool
	// measured is for an existing server, which does not tell clients how it syncs.
	measured bool

	mu       sync.Mutex
	rounds   int
	each     time.Duration // what a message costs by itself
	together time.Duration // and in a batch
}

// gathers reports whether it can pay to make calls wait for each other.
func (p *pacer) gathers() bool { return !p.replicated && !p.lazy() }

func (p *pacer) wantsBatch(messages int) bool {
	if messages < minBatch || !p.gathers() {
		return false
	}
	if !p.measured {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rounds++
	return (p.together < p.each) != (p.rounds%probeEvery == 0)
}

func (p *pacer) sentEach(messages int, took time.Duration) { p.note(&p.each, messages, took) }
func (p *pacer) batched(messages int, took time.Duration)  { p.note(&p.together, messages, took) }

func (p *pacer) note(average *time.Duration, messages int, took time.Duration) {
	if !p.measured || messages < minBatch {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if cost := took / time.Duration(messages); *average == 0 {
		*average = cost
	} else {
		*average += (cost - *average) / 4
	}
}
