package audit

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/ledger"
)

// Prover gives the proof of a thread's last sealed head, or "" if it has none.
type Prover interface {
	Prove(ctx context.Context, thread string) (string, error)
}

// Prove returns the proof that the export carries, and does not check it.
func (f *File) Prove(_ context.Context, thread string) (string, error) {
	t, err := f.threadAt(events.KeyOf(thread))
	return t.proof, err
}

// readProofs demands a proof of each thread that is no subgraph, and forgets the family before.
func (s *seals) readProofs(family *Family) error {
	clear(s.threads)
	for _, t := range family.threads {
		if t.proof == "" {
			if s.concerns(t.id) && (t.id == s.request.Thread || !family.hasOwnerOf(t)) {
				s.fail(t.id, "its signature is missing: the export has no proof of it. Export it again after a seal")
			}
			continue
		}
		leaf, checkpoint, err := s.request.Key.OpenProof(t.id, t.proof)
		if errors.Is(err, events.ErrNewerFormat) {
			return err
		}
		if err != nil {
			s.fail(t.id, "its proof: %v", err)
			continue
		}
		s.threads[t.key] = &sealedThread{id: t.id, first: leaf.First, heads: []sealedHead{headOf(leaf, 0)}}
		s.report.Checkpoint = cmp.Or(s.report.Checkpoint, checkpoint)
		s.compareProof(t.id, checkpoint)
	}
	return nil
}

// hasOwnerOf goes by the IDs too, so that forged threads cannot own each other.
func (f *Family) hasOwnerOf(t *fileThread) bool {
	header, err := events.ParseHeader(t.head.Data)
	return err == nil && strings.HasPrefix(t.id, header.Owner+"/") && f.byKey[events.KeyOf(header.Owner)] != nil
}

// lacksProofOf reports whether an export proves the step that has folded a subgraph's result, and not the subgraph.
func (t *threadCheck) lacksProofOf(sub *threadCheck, step int) bool {
	c := t.seal
	return c != nil && c.seals.log == nil && c.signed > 0 && c.signedStep >= step && sub.seal.signed == 0
}

func (s *seals) compareProof(thread string, proved *ledger.Checkpoint) {
	against := s.request.Checkpoint
	switch {
	case against == nil:
	case proved.Origin != against.Origin || proved.Size != against.Size:
		s.fail(thread, "its proof is for the checkpoint %v, and only the store can show that this agrees with %v; "+
			"verify the store against each of them", proved, against)
	case proved.Root != against.Root:
		s.fail(thread, "its proof is for another tree than the checkpoint %v: the ledger was rewritten", against)
	}
}
