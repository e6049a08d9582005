package ledger

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

const proofHeader = "c2sp.org/tlog-proof@v1"

// Prover proves that threads are in a store's ledger. Its first proof reads
// the whole ledger, and it keeps the hashes. It is safe for concurrent use.
type Prover struct {
	store *streams.Store
	mutex sync.Mutex
	log   *Log
	fixed bool
}

// NewProver returns a prover that has read nothing.
func NewProver(store *streams.Store) *Prover { return &Prover{store: store} }

// NewFixedProver returns a prover that reads the ledger only once, so that later seals do not change its checkpoint.
func NewFixedProver(store *streams.Store) *Prover { return &Prover{store: store, fixed: true} }

// Prove returns a c2sp.org/tlog-proof of a thread's last signed leaf, with that
// leaf as its extra data. It is empty if there is no such leaf.
func (p *Prover) Prove(ctx context.Context, thread string) (string, error) {
	leaves, _, err := leavesOf(ctx, p.store, events.KeyOf(thread))
	if err != nil || len(leaves) == 0 {
		return "", err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err := p.read(ctx); err != nil {
		return "", err
	}
	for _, leaf := range slices.Backward(leaves) {
		if leaf.Kind == KindDeletion {
			break
		}
		for _, o := range p.log.origins {
			index, found := slices.BinarySearch(o.seqs, leaf.entry.Seq)
			if found && o.checkpoint != nil && int64(index) < o.checkpoint.Size && o.checkpoint.Size <= o.size {
				return o.prove(int64(index), leaf.entry.Data)
			}
		}
	}
	return "", nil
}

func (p *Prover) read(ctx context.Context) error {
	if p.log != nil && p.fixed {
		return nil
	}
	if p.log != nil {
		err := p.log.Read(ctx)
		if !errors.Is(err, errRolledBack) {
			return err
		}
	}
	p.log = NewLog(p.store)
	p.log.proves = true
	return p.log.Read(ctx)
}

func (o *origin) prove(index int64, leaf []byte) (string, error) {
	path, err := tlog.ProveRecord(o.checkpoint.Size, index, o)
	if err != nil {
		return "", err
	}
	text := fmt.Appendf(nil, "%s\nextra %s\nindex %d\n", proofHeader, base64.StdEncoding.EncodeToString(leaf), index)
	for _, hash := range path {
		text = fmt.Appendf(text, "%s\n", hash)
	}
	return string(text) + "\n" + o.checkpoint.Text, nil
}

// OpenProof returns the leaf of a thread that a proof shows to be in a checkpoint which the key has signed.
func (k *PublicKey) OpenProof(thread, proof string) (*Leaf, *Checkpoint, error) {
	head, signed, _ := strings.Cut(proof, "\n\n")
	data, index, path, ok := parseProof(strings.Split(head, "\n"))
	if !ok {
		return nil, nil, errors.New("it is not a " + proofHeader + " with its leaf")
	}
	checkpoint, err := k.Open(signed)
	if err != nil {
		return nil, nil, err
	}
	if tlog.CheckRecord(path, checkpoint.Size, checkpoint.Root, index, tlog.RecordHash(data)) != nil {
		return nil, nil, fmt.Errorf("its leaf is not in the checkpoint %v: it was edited or forged", checkpoint)
	}
	leaf, err := ParseLeaf(streams.LedgerEntry{Topic: string(events.KeyOf(thread)), Data: data})
	if errors.Is(err, events.ErrNewerFormat) {
		return nil, nil, err
	}
	if err != nil || leaf.Kind != KindThread {
		return nil, nil, errors.New("its leaf is not of this thread")
	}
	return leaf, checkpoint, nil
}

// LeafOf returns the leaf that a thread's proof holds, and checks nothing.
func LeafOf(thread, proof string) (*Leaf, error) {
	head, _, _ := strings.Cut(proof, "\n\n")
	data, _, _, _ := parseProof(strings.Split(head, "\n"))
	return ParseLeaf(streams.LedgerEntry{Topic: string(events.KeyOf(thread)), Data: data})
}

func parseProof(lines []string) (leaf []byte, index int64, path tlog.RecordProof, ok bool) {
	if len(lines) < 3 || lines[0] != proofHeader {
		return nil, 0, nil, false
	}
	extra, hasExtra := strings.CutPrefix(lines[1], "extra ")
	leaf, err := base64.StdEncoding.DecodeString(extra)
	number, hasIndex := strings.CutPrefix(lines[2], "index ")
	index, isCount := parseCount(number)
	ok = hasExtra && err == nil && hasIndex && isCount
	for _, line := range lines[3:] {
		hash, err := tlog.ParseHash(line)
		path, ok = append(path, hash), ok && err == nil
	}
	return leaf, index, path, ok
}
