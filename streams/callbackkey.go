package streams

// CallbackKey returns the key that an embedded store keeps in a file, outside its streams.
// On an existing server there is none, and it returns "".
func (s *Store) CallbackKey() (string, error) {
	if s.embedded == nil {
		return "", nil
	}
	return s.embedded.CallbackKey()
}

// StoredCallbackKey is [Store.CallbackKey], but makes none.
func (s *Store) StoredCallbackKey() (string, error) {
	if s.embedded == nil {
		return "", nil
	}
	return s.embedded.StoredCallbackKey()
}

// SetCallbackKey replaces an embedded store's key. It reports false on an existing server.
func (s *Store) SetCallbackKey(key string) (kept bool, _ error) {
	if s.embedded == nil {
		return false, nil
	}
	return true, s.embedded.SetCallbackKey(key)
}
