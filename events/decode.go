package events

// Decoded is an event with its digest, and one of Record, Output and Err.
type Decoded struct {
	Event
	Digest Digest
	Record *Record
	Output *Write
	Err    error // why its bytes are not a record, or not a write
}

// Decode hashes and parses an event.
func Decode(event Event) Decoded {
	d := Decoded{Event: event, Digest: DigestOf(event.Data)}
	if event.Write {
		d.Output, d.Err = ParseWrite(event.Data)
	} else {
		d.Record, d.Err = ParseRecord(event.Data)
	}
	return d
}
