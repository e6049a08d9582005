//go:build !linux

package cli

import "math"

func spareAddresses() {}

func processRoom() int64 { return math.MaxInt64 }
