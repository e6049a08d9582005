package audit

import (
	"iter"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// These bound what is decoded ahead of its reader.
const (
	batchEvents  = 128
	batchBytes   = 1 << 20
	batchesAhead = 8
)

// decoded is an entry of a source, with its bytes decoded.
type decoded struct {
	events.Decoded
	Key    events.Key
	Staged bool

	failure error // of the source
}

func newDecoded(entry streams.Entry, failure error) decoded {
	return decoded{Decoded: events.Decoded{Event: entry.Event}, Key: entry.Key, Staged: entry.Staged, failure: failure}
}

func (d *decoded) decode() { d.Decoded = events.Decode(d.Event) }

// batch is events that one goroutine decodes.
type batch struct {
	events []decoded
	bytes  int
	done   chan struct{}
}

func (b *batch) decode() {
	for i := range b.events {
		b.events[i].decode()
	}
	close(b.done)
}

// decodeAhead yields a source's events in order, and meanwhile reads and decodes
// the next ones on other cores. It holds events back until it has a batch, so it
// is not for a follower. An error comes with what the source knew of its event.
func decodeAhead(source iter.Seq2[streams.Entry, error]) iter.Seq2[*decoded, error] {
	return func(yield func(*decoded, error) bool) {
		batches, stop := make(chan *batch, batchesAhead), make(chan struct{})
		go gather(source, batches, stop)
		defer func() {
			close(stop)
			for b := range batches {
				<-b.done
			}
		}()
		for b := range batches {
			<-b.done
			for i := range b.events {
				if !yield(&b.events[i], b.events[i].failure) {
					return
				}
			}
		}
	}
}

func gather(source iter.Seq2[streams.Entry, error], batches chan<- *batch, stop <-chan struct{}) {
	defer close(batches)
	b := &batch{done: make(chan struct{})}
	for entry, err := range source {
		b.events, b.bytes = append(b.events, newDecoded(entry, err)), b.bytes+len(entry.Data)
		if len(b.events) < batchEvents && b.bytes < batchBytes {
			continue
		}
		select {
		case <-stop:
			return
		default:
		}
		go b.decode()
		batches <- b
		b = &batch{events: make([]decoded, 0, batchEvents), done: make(chan struct{})}
	}
	b.decode()
	batches <- b
}
