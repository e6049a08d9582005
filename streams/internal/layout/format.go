package layout

import (
	"fmt"

	"github.com/foldgraph/foldgraph/events"
)

// CheckFormat refuses a store that a later release has marked.
func CheckFormat(place string, format int) error {
	if format <= events.Format {
		return nil
	}
	return fmt.Errorf("the store in %s was %w: it has format %d, and this release reads up to %d; upgrade foldgraph",
		place, events.ErrNewerFormat, format, events.Format)
}
