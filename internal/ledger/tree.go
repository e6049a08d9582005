package ledger

import "golang.org/x/mod/sumdb/tlog"

// tree is a Merkle tree that grows. To add a leaf or give its root, it needs only the
// newest hash of each level. To prove a leaf, it must keep them all.
type tree struct {
	size     int64
	newest   [64]tlog.Hash
	keepsAll bool
	all      []tlog.Hash
}

// ReadHashes makes it a [tlog.HashReader], which never fails.
func (t *tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if t.keepsAll {
			hashes[i] = t.all[index]
		} else {
			level, _ := tlog.SplitStoredHashIndex(index)
			hashes[i] = t.newest[level]
		}
	}
	return hashes, nil
}

func (t *tree) add(leaf []byte) {
	hashes, _ := tlog.StoredHashes(t.size, leaf, t) // only its reader could fail
	copy(t.newest[:], hashes)
	if t.keepsAll {
		t.all = append(t.all, hashes...)
	}
	t.size++
}

func (t *tree) root() tlog.Hash {
	root, _ := tlog.TreeHash(t.size, t) // only its reader could fail
	return root
}
