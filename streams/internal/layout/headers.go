package layout

import (
	"github.com/nats-io/nats.go"
)

// Our headers. No digest covers them, and every byte is stored with its message.
const (
	HeaderWrites  = "Fg-W"      // where a record's writes are
	HeaderStaged  = "Fg-Staged" // a copied record that is not the last; holds the head before the copy
	HeaderPointer = "Fg-Blob"   // the body points to the event
	HeaderImport  = "Fg-Import" // who imported a record; see events.Event
	HeaderPart    = "Fg-Part"   // offset, total size and digest of a value in parts
	HeaderPiece   = "Fg-Piece"  // which piece of a long entry of the ledger it is, and of how many
	HeaderRecord  = "Fg-Record" // the thread's key and the sequence of the record that a notice is about
	HeaderStored  = "Fg-Stored" // when a restored event or deployment was first stored
)

// IsStaged reports whether a record is of a copy that had not ended with it.
func IsStaged(header nats.Header) bool { return header[HeaderStaged] != nil }

// IsPointer reports whether a message stands for an event that is too large for one.
func IsPointer(header nats.Header) bool { return header[HeaderPointer] != nil }
