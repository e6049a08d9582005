package cli

// Columns is how many columns of a terminal text takes.
func Columns(text string) int { return columns(text) }
