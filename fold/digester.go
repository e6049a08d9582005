package fold

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"sync"

	"github.com/foldgraph/foldgraph/events"
)

const digestChunk = 32 << 10

// digester gives the [shortHash] of values as [events.AppendValue] encodes them,
// without ever holding their whole encoding.
type digester struct {
	hash    hash.Hash
	pending []byte
}

var digesters = sync.Pool{New: func() any { return &digester{hash: sha256.New()} }}

func newDigester() *digester { return digesters.Get().(*digester) }

func (d *digester) mark(c byte) { d.pending = append(d.pending, c) }

func (d *digester) value(v any) {
	switch v := v.(type) {
	case []any:
		d.mark('[')
		for i, item := range v {
			if i > 0 {
				d.mark(',')
			}
			d.value(item)
		}
		d.mark(']')
	case map[string]any:
		d.object(v)
	default:
		d.pending, _ = events.AppendValue(d.pending, v) // stored values always encode
	}
	if len(d.pending) >= digestChunk {
		d.flush()
	}
}

func (d *digester) object(object map[string]any) {
	keys := make([]string, 0, 8)
	for key := range object {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	d.mark('{')
	for i, key := range keys {
		if i > 0 {
			d.mark(',')
		}
		d.value(key)
		d.mark(':')
		d.value(object[key])
	}
	d.mark('}')
}

func (d *digester) flush() {
	d.hash.Write(d.pending)
	d.pending = d.pending[:0]
}

// finish returns the digest, and ends the use of d.
func (d *digester) finish() string {
	d.flush()
	digest := hex.EncodeToString(d.hash.Sum(d.pending)[:16])
	d.hash.Reset()
	if cap(d.pending) <= 4*digestChunk {
		digesters.Put(d)
	}
	return digest
}
