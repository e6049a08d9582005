// Package wakeup is going away.
package wakeup

import "github.com/foldgraph/foldgraph/streams"

// ErrNoRunner is [streams.ErrNoRunner].
var ErrNoRunner = streams.ErrNoRunner
