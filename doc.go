// Package foldgraph runs graphs of Go functions durably. It has LangGraph's
// model, and keeps every step in a log on NATS JetStream, on a server inside your
// process or on your own cluster. A run survives a crash, can wait for a person
// for a week, and can be read, forked and rewound at any step.
//
// # A graph
//
// The state is a struct. A fold tag says how writes to a field combine:
//
//	type Report struct {
//		Topics  []string `json:"topics"`
//		Results []string `json:"results" fold:"append"`
//	}
//
// A node is a function from what it reads to what it writes. It gets a copy of
// only those fields, so it costs the same however large the rest of the state is:
//
//	type Found struct {
//		Results []string `json:"results"`
//	}
//
//	func search(ctx context.Context, t *foldgraph.Task, topic string) (Found, error)
//
// Edges and routers say what runs next. This one fans out, with a task for each topic:
//
//	b := foldgraph.New[Report]("report", foldgraph.CodeVersion("1"))
//	worker := foldgraph.Node(b, "worker", search, foldgraph.Retry(3, time.Second))
//	foldgraph.Route(b, foldgraph.Start, func(r Report) foldgraph.Next {
//		return worker.SendEach(r.Topics)
//	}, worker)
//	g, err := b.Build()
//
// [Open] an engine, and run the graph on a thread, which names its history:
//
//	engine, err := foldgraph.Open(ctx, foldgraph.Data(".foldgraph"))
//	result, err := g.Run(ctx, engine, "thread-1", Report{Topics: topics})
//
// A run goes in supersteps. All scheduled tasks run in parallel on one state.
// Then their writes are folded in a fixed order, whatever order they came in, and
// that is the next checkpoint.
//
// # Reducers
//
//	no tag            replaces; two writes in one superstep are a conflict
//	fold:"last"       replaces; the last in fold order wins
//	fold:"append"     adds a slice's items
//	fold:"union"      adds those that are not there yet
//	fold:"sum"        adds a number
//	fold:"max"        keeps the larger; "min" keeps the smaller
//	fold:"merge"      sets a map's keys
//	fold:"messages"   appends, and replaces a message that has the same id
//	fold:"func=NAME"  calls the function that [Reducer] has added
//
// A tag may end with a starting value in JSON, as in fold:"sum,default=10".
// [Overwrite] bypasses a reducer.
//
// # Values
//
// State is stored as JSON. Types convert as in encoding/json, with its tags and
// its Marshaler interfaces, except that a nil slice or map is empty, names match
// exactly, and integers stay exact at any size. In an any, a number is an int64,
// a *big.Int or a float64, or a [encoding/json.Number] if a float64 would round it.
// NaN, a cycle or invalid UTF-8 is the error "bad_value".
//
// # Where to go next
//
//   - Ask a person: [Interrupt], [Graph.Resume].
//   - Follow a run: [Graph.Stream], [Graph.Watch], [Task.Emit].
//   - Travel in time: [Graph.History], [Graph.Fork], [Graph.Rewind], [Graph.Update].
//   - Remember across threads: [Memory].
//   - Run on several machines: [Engine.Serve], [Work].
//   - Use a graph file: [Load].
//   - Test a node or a graph: [github.com/foldgraph/foldgraph/foldgraphtest].
package foldgraph
