package notice

import (
	"slices"

	"github.com/foldgraph/foldgraph/events"
)

// A notice is stored for each stop of each run, so it must not grow with its thread.
const (
	maxNoticeValues = 4 << 10
	maxNoticeQueued = 100
	maxNoticeBytes  = 64 << 10
)

// Result is a result without the parts that made it too large for a message.
type Result struct {
	events.Result
	Omitted  []string `json:"omitted,omitempty"`
	ReplyRef string   `json:"reply_ref,omitzero"`
	Call     string   `json:"call,omitzero"` // that had not stopped when a wait's time was up
}

// encodeNotice encodes a result for a message of at most maxMessage bytes.
func encodeNotice(result *events.Result, maxMessage int) ([]byte, error) {
	r := &Result{Result: *result}
	if events.JSONSize(r.Values) > maxNoticeValues {
		r.Values, r.Omitted = nil, append(r.Omitted, "values")
	}
	if len(r.Queued) > maxNoticeQueued {
		r.Queued, r.Omitted = nil, append(r.Omitted, "queued")
	}
	return r.Encode(min(maxMessage, maxNoticeBytes))
}

// Encode leaves out parts until the result has at most limit bytes. Its last try keeps
// only what is bounded, and may still be over a tiny limit.
func (r *Result) Encode(limit int) ([]byte, error) {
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
	if events.JSONSize(r.Values) <= limit { // or a whole state would be encoded for nothing
		data, err = events.Marshal(r)
	}
	for _, next := range cuts {
		if err != nil || data != nil && len(data) <= limit {
			break
		}
		next.cut()
		for _, key := range next.keys {
			if !slices.Contains(r.Omitted, key) {
				r.Omitted = append(r.Omitted, key)
			}
		}
		data, err = events.Marshal(r)
	}
	return data, err
}

func (r *Result) dropBodies() {
	r.Interrupts = slices.Clone(r.Interrupts)
	for i := range r.Interrupts {
		r.Interrupts[i].Value, r.Interrupts[i].Default, r.Interrupts[i].Approval = nil, nil, nil
	}
	if r.Error != nil {
		failure := *r.Error
		failure.Body, r.Error = nil, &failure
	}
}
