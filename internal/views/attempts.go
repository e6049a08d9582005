package views

import (
	"context"
	"iter"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/fold"
)

// Attempt is one that has ended with a write, with all that it was given.
type Attempt struct {
	fold.Attempt
	Message events.Task
	// Offers are those of its write, each with its tools.
	Offers []events.Offer
}

// Attempts yields a thread's attempts that ended with a write, oldest first.
func (l *Log) Attempts(ctx context.Context, thread string) iter.Seq2[*Attempt, error] {
	return sequence(func(emit func(*Attempt) bool) error {
		messages := map[string]events.Task{} // of each task's latest start
		lists := map[events.Digest][]events.OfferedTool{}
		for event, err := range l.reader.Records(ctx, thread) {
			if err != nil {
				return err
			}
			for _, ended := range event.Ended {
				message, started := messages[ended.Task]
				if ended.Write == nil || !started {
					continue
				}
				if ended.Outcome == fold.Finished {
					delete(messages, ended.Task)
				}
				if !emit(&Attempt{Attempt: ended, Message: message, Offers: completeOffers(ended.Write, lists)}) {
					return nil
				}
			}
			for _, started := range event.Started {
				messages[started.Task] = event.Thread.MessageOf(&started)
			}
		}
		return nil
	})
}

// completeOffers fills in the lists that a write only names, and adds those that it holds to the known ones.
func completeOffers(w *events.Write, known map[events.Digest][]events.OfferedTool) []events.Offer {
	offers := slices.Clone(w.Offers)
	for i, offer := range offers {
		if offer.Tools != nil {
			known[offer.Digest] = offer.Tools
		}
		offers[i].Tools = known[offer.Digest]
	}
	return offers
}
