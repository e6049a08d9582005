package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/gofrs/flock"

	"github.com/foldgraph/foldgraph/streams/internal/atomicfile"
)

const callbackKeyFile = filePrefix + "callback-key"

// CallbackKey returns the directory's key for callbacks, and makes it on first use.
func (s *Supervisor) CallbackKey() (string, error) {
	path := s.dir.path(callbackKeyFile)
	lock := flock.New(path+".lock", flock.SetPermissions(0o600)) // two services may start at once
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte(rand.Text() + "\n")
		err = atomicfile.Write(path, data)
	}
	key := strings.TrimSpace(string(data))
	if err == nil && key == "" {
		err = fmt.Errorf("%s is empty; restore it, or remove it and lose the callbacks that are out", path)
	}
	return key, err
}

// StoredCallbackKey returns "" if the directory has no key yet.
func (s *Supervisor) StoredCallbackKey() (string, error) {
	data, err := os.ReadFile(s.dir.path(callbackKeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}

// SetCallbackKey is for a directory that no service uses yet.
func (s *Supervisor) SetCallbackKey(key string) error {
	return atomicfile.WriteShared(s.dir.path(callbackKeyFile), []byte(key+"\n"))
}
