// Package streams keeps foldgraph's log, and all that is derived from it, in
// NATS JetStream: on an existing server, or on one that streams/internal/embedded runs.
// It stores and finds bytes; what they mean is the fold's business.
//
// # What is stored
//
// In the default namespace, with <key> for a thread's [events.Key] and <p> for
// its partition:
//
//	FG_EVENTS[_n]  fg.write.<p>.<key>        write events, from anyone
//	               fg.barrier.<p>.<key>      records, by compare-and-set
//	FG_DATA        fg.large.<key>.<name>     events too large for a message
//	               fg.definition.<version>
//	               fg.deployment.<graph>
//	FG_MEMORY      fg.memory.>               a [Keyspace] of memory items
//	FG_TRIGGERS    fg.trigger.>              positions, and messages that wait
//	FG_USERS       fg.user.>                 every change to a user
//	FG_LEDGER      fg.ledger.<topic>         leaves and checkpoints
//	FG_RUNS        fg.run.<graph>.<status>   notices
//	FG_REJECTED    fg.rejected.<kind>
//	FG_TASKS       fg.task.<queue>.<key>.<ticket>
//	FG_WAKE        fg.timer.<key>, fg.wake.<version or any>.<key>
//	FG_SNAPSHOTS   fg.snapshot.<key>
//	FG_BLOBS       an object store for state_ref and update_ref
//
// Those above FG_RUNS are the truth. The rest may be deleted, and whoever next needs
// one creates it again. Nothing stores fg.live.>, fg.runner.<id> or fg.services.
//
// # The order of a step
//
//  1. A task's write is stored, by [Store.Append], [Store.Commit] or a worker.
//  2. A worker acknowledges its task, once its write is acknowledged.
//  3. The record that accepts the write is stored by [Store.Commit].
//  4. The record's tasks start, or are queued by [Store.Dispatch], and its timer
//     is set.
//  5. Whatever woke the fold service is acknowledged.
//
// A crash leads to this:
//
//   - Before 1, nothing is stored, and the task runs again.
//   - Between 1 and 2, the task is delivered again and may write a second time.
//     The first write counts.
//   - Between 1 and 3, the next runner reads the write, and commits without
//     running the task. A record is never stored without its writes.
//   - During 3, the record is stored or not. The next runner reads the head.
//   - Between 3 and 4, the next runner dispatches what the record schedules.
//   - Between 4 and 5, it does so again, and a queued ticket is not doubled.
//
// Of two runners that both reach 3, one gets [ErrConflict] and must not go on to 4.
//
// # Faults
//
// Calls outlast an election, a restart and a takeover: they send again for half
// a minute, or until their context ends. So a write may be stored twice, and a
// record never is. Reads take their bounds from the stream's leader, so a
// replica that lags can slow one down but not leave a gap in it.
//
// # Permissions
//
// [ReadOnly] publishes only to $JS.API.STREAM.INFO.*, $JS.API.STREAM.MSG.GET.*
// and $JS.API.DIRECT.GET.*, and creates no consumer on an existing server.
// [Worker] needs those three for OBJ_FG_BLOBS alone, with
// $JS.API.DIRECT.GET.OBJ_FG_BLOBS.>, $O.FG_BLOBS.>, fg.write.>, fg.live.chunk.>,
// $JS.ACK.>, and $JS.API.CONSUMER.INFO and MSG.NEXT for its queue in FG_TASKS.
//
// # Stability
//
// Only the names that api.txt lists are stable: those that open a store and read its log.
// The rest are exported for the engine's other packages, and change without notice.
package streams
