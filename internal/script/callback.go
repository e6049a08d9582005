package script

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// callbackSteps is the charge for making a URL.
const callbackSteps = 2000

func callback(in invocation) (starlark.Value, error) {
	var signal string
	if err := in.unpack("signal", &signal); err != nil {
		return nil, err
	}
	r := in.run
	if r.env.Callback == nil {
		return nil, errors.New("callback: this script cannot make one; do that in a node's script or its request")
	}
	url, err := r.env.Callback(r.ctx, signal)
	if err != nil {
		return nil, fmt.Errorf("callback: %w", err)
	}
	return starlark.String(url), r.work(callbackSteps)
}

// Callbacks are the signals that it names by a literal in calls of callback.
func (s *Script) Callbacks() []Literal { return s.callbacks }

func (s *Script) noteCallbacks(body []syntax.Stmt) {
	walk(body, func(node syntax.Node) bool {
		call := callTo("callback", node)
		if call == nil {
			return true
		}
		for _, outcome := range outcomes(argument(call, 0, "signal")) {
			if name, ok := outcome.(*syntax.Literal); ok && name.Token == syntax.STRING {
				s.callbacks = append(s.callbacks, Literal{s.source.locate(name.TokenPos), name.Value.(string)})
			}
		}
		return true
	})
}
