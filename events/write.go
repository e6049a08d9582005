package events

import (
	"errors"
	"fmt"
	"slices"
)

// TypeWrite is the type of a write event.
const TypeWrite = "write"

// envelopeBytes is the room that a write has for its ticket and the like, so
// that a value just under the limit still fits.
const envelopeBytes = 1 << 10

// Write is one node's output. A worker needs only Ticket, and one of an update
// (with or without Goto), Interrupt and Error.
type Write struct {
	Format int    `json:"v,omitzero"`
	Type   string `json:"type,omitzero"`
	ID     string `json:"id,omitzero"`
	Ticket string `json:"ticket,omitzero"`
	Node   string `json:"node,omitzero"` // for readers; the ticket decides
	TookMS int64  `json:"ms,omitzero"`   // how long the task ran

	Update    map[string]any   `json:"update,omitzero"`
	UpdateRef string           `json:"update_ref,omitzero"` // a blob that holds the update
	Updates   []map[string]any `json:"updates,omitzero"`    // a subgraph's, in order
	Goto      Targets          `json:"goto,omitzero"`
	Signals   []string         `json:"signals,omitzero"` // the IDs of the signals that a subgraph has used
	Owes      bool             `json:"owes,omitzero"`    // a subgraph has tasks to undo if its owner is undone

	// Calls are Sends whose outcomes the node is to see: it follows no edge, and runs again after
	// them. With an empty list it runs again at once.
	Calls Targets `json:"calls,omitzero"`
	// Result is what a called task returns. Without one, that is its update.
	Result Optional `json:"result,omitzero"`

	Interrupt Optional `json:"interrupt,omitzero"`
	Expires   Time     `json:"expires,omitzero"` // when Default becomes the answer
	Default   any      `json:"default,omitzero"`
	Not       []string `json:"not,omitzero"` // those who may not answer an approval
	// Interrupts are a subgraph's; an empty list is one of its breakpoints. Beside an
	// Error, they are the questions that are open in a subgraph that has failed.
	Interrupts []Interrupt `json:"interrupts,omitzero"`

	Error *Error `json:"error,omitzero"`

	Usage *Usage `json:"usage,omitzero"`
	// Recalled is what memory answered to each read for a model's request, in order, so that it can be made again.
	Recalled []any `json:"recalled,omitzero"`
	// Offers are the tools of the servers that a model was shown.
	Offers []Offer `json:"offers,omitzero"`
}

// Interrupt is a question that waits for an answer.
type Interrupt struct {
	ID      string `json:"id"`
	Node    string `json:"node"`
	Value   any    `json:"value"`
	Expires Time   `json:"expires,omitzero"`
	Default any    `json:"default,omitzero"`

	Approval *Approval `json:"approval,omitzero"`
}

// Pauses reports whether the write asks for an answer or a resume.
func (w *Write) Pauses() bool { return w.Interrupt.Present || w.Interrupts != nil && w.Error == nil }

// AsFailure is a write that fails, and keeps what this one says of its request to a model.
func (w *Write) AsFailure(failure *Error) *Write {
	return &Write{Error: failure, Usage: w.Usage, Recalled: w.Recalled, Offers: w.Offers}
}

// Size is that of the values which the write holds.
func (w *Write) Size() Size {
	total := Measure(w.Update).Plus(Measure(w.Interrupt.Value))
	if w.Result.Present || w.Recalled != nil {
		total = total.Plus(Measure(w.Result.Value)).Plus(Measure(w.Recalled))
	}
	for _, update := range w.Updates {
		total = total.Plus(Measure(update))
	}
	for _, target := range slices.Concat(w.Goto, w.Calls) {
		total = total.Plus(Measure(target.Input.Value))
	}
	if w.Error != nil {
		total = total.Plus(Measure(w.Error.Body))
	}
	return total
}

func (w *Write) finishes() bool {
	return w.Update != nil || w.UpdateRef != "" || w.Updates != nil || w.Goto != nil || w.Result.Present
}

// Encode returns the bytes to publish. It fails with [BadValue] or [TooLarge].
func (w *Write) Encode() ([]byte, *Error) {
	if !w.finishes() && !w.Pauses() && w.Error == nil {
		w.Update = map[string]any{}
	}
	if err := w.checkValues(); err != nil {
		return nil, Errorf(BadValue, "%v", err)
	}
	data, err := Marshal(w)
	if err != nil {
		return nil, Errorf(BadValue, "%v", err)
	}
	if len(data) > MaxValueBytes+envelopeBytes {
		return nil, Errorf(TooLarge,
			"the write has %d bytes, and the limit is %d MiB; store it elsewhere and write a reference",
			len(data), MaxValueBytes>>20)
	}
	return data, nil
}

func (w *Write) checkValues() error {
	errs := []error{
		CheckValue(w.Update), CheckValue(w.Interrupt.Value), CheckValue(w.Default), CheckValue(w.Result.Value),
	}
	for _, update := range w.Updates {
		errs = append(errs, CheckValue(update))
	}
	for _, target := range slices.Concat(w.Goto, w.Calls) {
		errs = append(errs, CheckValue(target.Input.Value))
	}
	if w.Error != nil {
		errs = append(errs, CheckValue(w.Error.Body))
	}
	return errors.Join(errs...)
}

// ParseWrite decodes a write event, and says what is wrong with a malformed one.
func ParseWrite(data []byte) (*Write, error) {
	w, err := ParseOutput(data)
	if err == nil && w.Ticket == "" {
		return nil, errors.New(`it has no "ticket"`)
	}
	return w, err
}

// ParseOutput decodes a write that may lack its ticket, as a command prints it.
func ParseOutput(data []byte) (*Write, error) {
	if len(data) > MaxValueBytes+envelopeBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d MiB", len(data), MaxValueBytes>>20)
	}
	w, err := decodeWrite(data)
	if err != nil {
		return nil, err
	}
	if w.Format > Format {
		return nil, newerFormat(w.Format)
	}
	// A worker that encodes a struct sends null for the outcomes that it does not mean.
	if w.Interrupt.Present && w.Interrupt.Value == nil && (w.finishes() || w.Error != nil || hasUpdateKey(data)) {
		w.Interrupt = Optional{}
	}
	if w.Update != nil || w.UpdateRef != "" || w.Goto != nil || w.Pauses() || w.Error != nil {
		w.Result = Optional{}
	} else if w.Result.Present && hasUpdateKey(data) { // for a task that is not called, that null is the outcome
		w.Update = map[string]any{}
	}
	switch count(w.finishes(), w.Pauses(), w.Error != nil) {
	case 0:
		if !hasUpdateKey(data) {
			return nil, errors.New(`it has none of "update", "goto", "interrupt" and "error"`)
		}
	case 1:
	default:
		return nil, errors.New(`it has more than one of "update", "interrupt" and "error"`)
	}
	if count(w.Update != nil, w.UpdateRef != "", w.Updates != nil) > 1 {
		return nil, errors.New(`it has more than one of "update", "update_ref" and "updates"`)
	}
	if err := w.checkValues(); err != nil {
		return nil, err
	}
	return w, nil
}

// decodeWrite lets a worker mean something of its own by the keys that format 1 ignored.
func decodeWrite(data []byte) (*Write, error) {
	w := new(Write)
	if Unmarshal(data, w) != nil {
		var without struct {
			Write
			Calls    Optional `json:"calls"`
			Usage    Optional `json:"usage"`
			Recalled Optional `json:"recalled"`
			Offers   Optional `json:"offers"`
		}
		if err := Unmarshal(data, &without); err != nil {
			return nil, err
		}
		w = &without.Write
	}
	if w.Format < 2 {
		w.Calls = nil
	}
	return w, nil
}

// hasUpdateKey tells an update that is null from one that is left out.
func hasUpdateKey(data []byte) bool {
	var keys struct {
		Update Optional `json:"update"`
	}
	return Unmarshal(data, &keys) == nil && keys.Update.Present
}

func count(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}
