//go:build !linux

package cli

func processRoom() int64 { return uncapped }
