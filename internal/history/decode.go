package history

import (
	"context"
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

// Decoded is a decoded event, with its place in the store.
type Decoded struct {
	events.Decoded
	Key    events.Key
	Staged bool // see [streams.Entry]
	Mark   streams.Mark
}

// Decode hashes and parses an entry. If the source gave it with an error, that is its Err.
func Decode(entry streams.Entry, sourceErr error) Decoded {
	d := Decoded{Decoded: events.Decode(entry.Event), Key: entry.Key, Staged: entry.Staged, Mark: entry.Mark}
	if sourceErr != nil {
		d.Record, d.Output, d.Err = nil, nil, sourceErr
	}
	return d
}

// Decoded yields a thread's events, and folds nothing.
func (r *Reader) Decoded(ctx context.Context, key events.Key, want streams.Want) iter.Seq2[*Decoded, error] {
	return DecodeAhead(Entries(key, r.source.Read(ctx, key, streams.Query{Want: want})))
}

// Entries yields one thread's events in the form in which a read of all threads has them.
func Entries(key events.Key, stored iter.Seq2[events.Event, error]) iter.Seq2[streams.Entry, error] {
	return func(yield func(streams.Entry, error) bool) {
		for event, err := range stored {
			if !yield(streams.Entry{Event: event, Key: key}, err) {
				return
			}
		}
	}
}

// DecodeAhead yields a source's events in order, and meanwhile reads and decodes
// the next ones on other cores. It holds events back until it has a batch, so it
// is not for a follower. An error comes with what the source knew of its event.
func DecodeAhead(source iter.Seq2[streams.Entry, error]) iter.Seq2[*Decoded, error] {
	return func(yield func(*Decoded, error) bool) {
		batches, stop := make(chan *batch, batchesAhead), make(chan struct{})
		go readBatches(source, batches, stop)
		defer func() {
			close(stop)
			for b := range batches {
				<-b.done
			}
		}()
		for b := range batches {
			<-b.done
			for i := range b.decoded {
				if !yield(&b.decoded[i], b.errs[i]) {
					return
				}
			}
		}
	}
}

// batch is the entries that one goroutine decodes.
type batch struct {
	entries []streams.Entry
	errs    []error
	bytes   int
	decoded []Decoded
	done    chan struct{}
}

func (b *batch) decode() {
	b.decoded = make([]Decoded, len(b.entries))
	for i, entry := range b.entries {
		b.decoded[i] = Decode(entry, b.errs[i])
	}
	close(b.done)
}

func readBatches(source iter.Seq2[streams.Entry, error], batches chan<- *batch, stop <-chan struct{}) {
	defer close(batches)
	b := &batch{done: make(chan struct{})}
	for entry, err := range source {
		b.entries, b.errs = append(b.entries, entry), append(b.errs, err)
		b.bytes += len(entry.Data)
		if len(b.entries) < batchEvents && b.bytes < batchBytes {
			continue
		}
		select {
		case <-stop:
			return
		default:
		}
		go b.decode()
		batches <- b
		b = &batch{entries: make([]streams.Entry, 0, batchEvents), done: make(chan struct{})}
	}
	b.decode()
	batches <- b
}
