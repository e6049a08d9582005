package events

// The HTTP and NATS headers that carry a [Trace].
const (
	TraceparentHeader = "traceparent"
	TracestateHeader  = "tracestate"
)

// Trace is a W3C trace context. The zero value is none.
type Trace struct {
	Traceparent string `json:"traceparent,omitzero"`
	Tracestate  string `json:"tracestate,omitzero"`
}

// SetTraceHeaders calls set for each header that passes the trace context on.
func (t Trace) SetTraceHeaders(set func(name, value string)) {
	if t.Traceparent != "" {
		set(TraceparentHeader, t.Traceparent)
	}
	if t.Tracestate != "" {
		set(TracestateHeader, t.Tracestate)
	}
}
