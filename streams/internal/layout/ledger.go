package layout

import "github.com/nats-io/nats.go/jetstream"

// LedgerStream holds the leaves and the checkpoints of the ledger.
func (n Names) LedgerStream() string { return n.upper + "LEDGER" }

// Ledger holds the entries of one topic, which is a thread's key or a word.
func (n Names) Ledger(topic string) string { return n.prefix + "ledger." + topic }

// LedgerConfig describes the stream of the ledger.
func (n Names) LedgerConfig(shape Shape) jetstream.StreamConfig {
	config := shape.truth(n.LedgerStream(), "foldgraph: the sealed ledger", ShareOfLedger, n.Ledger("*"))
	config.AllowAtomicPublish = true
	return config
}
