package streams

// CallbackKey returns the key that an embedded store keeps in a file, outside its streams.
// On an existing server there is none, and it returns "".
func (s *Store) CallbackKey() (string, error) {
	if s.embedded == nil {
		return "", nil
	}
	return s.embedded.CallbackKey()
}
