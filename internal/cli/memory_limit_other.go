//go:build !linux

package cli

func spareAddresses() {}

func processRoom() int64 { return uncapped }
