//go:build !linux

package streams

func sizeAndBirth(string) (size, born int64, known bool) { return 0, 0, false }
