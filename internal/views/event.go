package views

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/history"
)

// Event is a stored event, and what the log makes of it.
type Event struct {
	history.Decoded
	Thread string // empty if no record says whose the key is
	Node   string // of a write whose ticket was open
	WriteStatus
}

// Importer is who imported a thread, when and why. It is stored beside the thread's last record.
type Importer struct {
	Actor  string      `json:"actor,omitzero"`
	Reason string      `json:"reason,omitzero"`
	Time   events.Time `json:"time"`
}

// Importer returns nil unless an import ended with this event.
func (e *Event) Importer() *Importer {
	var by Importer
	if e.Imported == "" || events.Unmarshal([]byte(e.Imported), &by) != nil {
		return nil
	}
	return &by
}

// Type is "write", the type of a record, or "unreadable".
func (e *Event) Type() string {
	switch {
	case e.Write:
		return "write"
	case e.Record != nil:
		return string(e.Record.Type)
	}
	return "unreadable"
}

// Object returns the event's own keys, with the log's in place of any that a worker may have claimed.
func (e *Event) Object() map[string]any {
	object := e.ownKeys()
	if e.Record == nil {
		e.addWriteStatus(object)
	} else if e.Record.Thread != e.Thread {
		object["thread"], object["copied_from"] = e.Thread, e.Record.Thread
	}
	if e.Record != nil && e.Imported != "" {
		object["imported"], _ = events.ParseValue([]byte(e.Imported)) // null if it was damaged
	}
	object["type"], object["seq"], object["digest"] = e.Type(), int64(e.Seq), string(e.Digest)
	return object
}

// ownKeys gives bytes that are no JSON object as "text" or "base64".
func (e *Event) ownKeys() (object map[string]any) {
	isObject := events.Unmarshal(e.Data, &object) == nil && object != nil
	switch {
	case isObject && (e.Err == nil || events.CheckValue(object) == nil):
		return object
	case utf8.Valid(e.Data):
		return map[string]any{"text": string(e.Data)}
	}
	return map[string]any{"base64": base64.StdEncoding.EncodeToString(e.Data)}
}

func (e *Event) addWriteStatus(object map[string]any) {
	for _, key := range []string{"thread", "key", "imported", "ignored", "why", "pending"} {
		delete(object, key)
	}
	object["time"] = e.Time.String()
	if e.Thread != "" {
		object["thread"] = e.Thread
	} else {
		object["key"] = string(e.Key)
	}
	if e.Node != "" {
		object["node"] = e.Node
	}
	if e.Pending {
		object["pending"] = true
	}
	if e.Ignored != "" {
		object["ignored"], object["why"] = string(e.Ignored), strings.ToValidUTF8(e.Why, "\uFFFD")
	}
}

// MarshalJSON writes [Event.Object].
func (e *Event) MarshalJSON() ([]byte, error) { return events.AppendValue(nil, e.Object()) }
