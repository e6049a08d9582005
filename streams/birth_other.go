//go:build !linux

package streams

func markAndBirth(string) (_ fileMark, born int64, known bool) { return fileMark{}, 0, false }
