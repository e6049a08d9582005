package foldgraph

import (
	"context"
	"errors"
	"fmt"

	"github.com/foldgraph/foldgraph/internal/ops"
)

// Callbacks says under which URL others reach [Engine.Handler], which then takes callbacks. The key
// keeps their URLs from being made up, so it is a secret, and the same in every process. With
// [Data] it may be empty, for one that the directory keeps.
//
// An engine without this option asks a process that has it for the URLs that its tasks need.
func Callbacks(publicURL, key string) Option {
	return func(o *opening) {
		o.Callbacks = ops.CallbackConfig{PublicURL: publicURL, Key: key}
		if err := ops.CheckPublicURL(publicURL); err != nil {
			o.err = fmt.Errorf("the URL of Callbacks: %w", err)
		}
	}
}

// Callback returns a URL. One POST to it delivers the signal to this task's run, with the
// body as its value. It is the same in each attempt. See [Callbacks].
func (t *Task) Callback(ctx context.Context, signal string) (string, error) {
	if t.callback == nil {
		return "", Permanent(errors.New("a worker cannot make a callback; send it one from the node's Request script"))
	}
	return t.callback(ctx, signal)
}
