package events

// Members is a JSON object that keeps the order of its keys. It is for a request
// on its way out, and is not a JSON value: nothing that is stored holds one.
type Members []Member

// Member is one key of an object, with a JSON value that may hold more [Members].
type Member struct {
	Key   string
	Value any
}

// MarshalJSON writes the keys in their order.
func (m Members) MarshalJSON() ([]byte, error) { return AppendValue(nil, m) }

func (m Members) appendTo(dst []byte, depth int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, member := range m {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendText(dst, member.Key)
		if err != nil {
			return dst, err
		}
		dst, err = appendValue(append(dst, ':'), member.Value, depth)
		if err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}
