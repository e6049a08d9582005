name: undo
state: {id: {type: string}, booked: {type: boolean}}
nodes:
  pay: {queue: payments, key: '"pay-" + state["id"]', undo: refund}
  book: {queue: bookings, on_error: ABORT}
  refund: {queue: refunds}
edges:
  - {from: START, to: pay}
  - {from: pay, to: book}
  - {from: book, to: [END, ABORT], route: 'END if state["booked"] else ABORT'}
