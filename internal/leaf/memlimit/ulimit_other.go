//go:build !linux

package memlimit

func processRoom() int64 { return uncapped }
