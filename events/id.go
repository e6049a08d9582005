package events

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"
)

// NewID returns a ULID.
func NewID() string { return ulid.Make().String() }

// Digest is the SHA-256 of an event's stored bytes, in hex.
type Digest string

// DigestOf hashes stored bytes.
func DigestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	var digits [2 * sha256.Size]byte
	hex.Encode(digits[:], sum[:])
	return Digest(digits[:])
}

// Key stands for a thread in subjects, where its ID cannot: 128 bits of the
// ID's SHA-256, in hex.
type Key string

// KeyOf returns the key of a thread ID.
func KeyOf(thread string) Key { return Key(DigestOf([]byte(thread))[:32]) }

// CheckThreadID reports why id cannot name a thread.
func CheckThreadID(id string) error {
	if id == "" || len(id) > MaxThreadIDBytes {
		return fmt.Errorf("a thread ID has 1 to %d bytes, and this one has %d", MaxThreadIDBytes, len(id))
	}
	if !utf8.ValidString(id) {
		return fmt.Errorf("the thread ID %q is not valid UTF-8", id)
	}
	return nil
}

// Event is one stored message of a thread: a write or a record.
type Event struct {
	Write bool   // it was published on the write subject
	Data  []byte // the stored bytes, which its digest covers
	// Seq is its position in its stream. It orders a thread's events, and no
	// digest covers it, since a fork or an import stores them elsewhere.
	Seq  uint64
	Time Time // when the server stored it
	// Imported is on the record that an import ended with: a JSON object with the
	// import's actor, reason and time. No digest covers it, so the thread keeps its head.
	Imported string
}
