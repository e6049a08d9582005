package service_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/ops"
)

func TestAForkDoesNotUndoWhatItsSourceDidUnderTheSameKey(t *testing.T) {
	const payment = `
  pay: {@pay, key: '"pay-%d" % len(state["log"])', response: None, undo: refund}
  refund: {@refund, response: None}`
	const book = `
  book: {@book, response: None, on_error: ABORT}
edges: [{from: START, to: pay}, {from: pay, to: book}]`
	inSubgraph := `
  pay:
    graph:
      state: {log: {reducer: append}}
      edges: [{from: START, to: pay}]
      nodes:` + strings.ReplaceAll(payment, "\n", "\n      ")

	for name, nodes := range map[string]string{"in the thread": payment, "in a subgraph": inSubgraph} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t, "\nnodes:"+nodes+book)
			v.run("t", `{}`)
			v.answer("book", http.StatusUnprocessableEntity)
			for _, fork := range [][2]string{{"t", "what-if"}, {"what-if", "again"}, {"t", "other"}} {
				v.must(v.Fork(t.Context(), ops.ForkRequest{Thread: fork[0], Step: 0, To: fork[1]}))
			}
			v.resume("what-if")
			v.resume("again")
			v.saw("pay book pay book pay book")

			// Under another key, the payment is the fork's own.
			v.must(v.Update(t.Context(), ops.UpdateRequest{Thread: "other", Values: object(`{'log':['edit']}`)}))
			v.resume("other")
			v.saw("pay book pay book pay book pay book refund")
		})
	}
}
