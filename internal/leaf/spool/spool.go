// Package spool keeps on disk what is too large for memory, and is needed only while a command runs.
package spool

import (
	"fmt"
	"os"
)

// File is a temporary file that only its owner can read.
type File struct {
	*os.File
	named bool
}

// New makes an empty file. Where the system allows it, the file has no name, so that a crash leaves nothing.
func New() (*File, error) {
	file, err := os.CreateTemp("", "foldgraph-*")
	if err != nil {
		return nil, fmt.Errorf("making a temporary file: %w; set TMPDIR to a directory that has room", err)
	}
	err = os.Remove(file.Name())
	return &File{File: file, named: err != nil}, nil
}

// Close also removes the file.
func (f *File) Close() error {
	err := f.File.Close()
	if err == nil && f.named {
		return os.Remove(f.Name())
	}
	return err
}
