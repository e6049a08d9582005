package mesh

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// shortResult is a result without the parts that made it too large for a message.
type shortResult struct {
	events.Result
	Omitted  []string `json:"omitted,omitempty"`
	ReplyRef string   `json:"reply_ref,omitzero"`
}

// encodeWithin encodes a result in at most limit bytes. Its last try keeps only
// what is bounded, and may still be over a tiny limit.
func encodeWithin(result *events.Result, limit int) ([]byte, error) {
	return (&shortResult{Result: *result}).encode(limit)
}

func (r *shortResult) encode(limit int) ([]byte, error) {
	cuts := []struct {
		keys []string
		cut  func()
	}{
		{[]string{"values"}, func() { r.Values = nil }},
		{[]string{"interrupts.value", "error.body"}, r.dropBodies},
		{[]string{"next", "interrupts", "waiting", "queued", "warnings", "error"}, func() {
			r.Next, r.Interrupts, r.Waiting, r.Queued, r.Warnings, r.Error = nil, nil, nil, nil, nil, nil
		}},
	}
	var data []byte
	var err error
	if events.Size(r.Values) <= limit { // or a whole state would be encoded for nothing
		data, err = events.Marshal(r)
	}
	for _, next := range cuts {
		if err != nil || data != nil && len(data) <= limit {
			break
		}
		next.cut()
		r.Omitted = append(r.Omitted, next.keys...)
		data, err = events.Marshal(r)
	}
	return data, err
}

func (r *shortResult) dropBodies() {
	r.Interrupts = slices.Clone(r.Interrupts)
	for i := range r.Interrupts {
		r.Interrupts[i].Value, r.Interrupts[i].Default = nil, nil
	}
	if r.Error != nil {
		failure := *r.Error
		failure.Body, r.Error = nil, &failure
	}
}
