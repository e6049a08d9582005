//go:build !linux

package cli

import "math"

func processRoom() int64 { return math.MaxInt64 }
