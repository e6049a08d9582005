package streams

// Check reports what [Open] would refuse in c, and touches nothing.
func (c Config) Check() error { return c.withDefaults().validate() }
