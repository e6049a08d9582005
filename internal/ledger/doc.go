// Package ledger keeps one Merkle log over the heads of all threads, off the commit path.
//
// A [Sealer] appends a [Leaf] for each thread that has moved, and signs a [Checkpoint] of the tree.
// [RecordDeletion] appends a thread's last leaves, and needs no key. A [Log] reads the ledger and
// computes its tree again, and a [Prover] proves that a thread's leaf is in it. Package audit
// compares the leaves with the threads.
//
// The hashes and signatures are those of golang.org/x/mod/sumdb. The text formats are
// c2sp.org/tlog-checkpoint and c2sp.org/tlog-proof.
package ledger
