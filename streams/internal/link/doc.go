// Package link makes requests of JetStream that outlast an election, a restart
// and a takeover, and says what the server's refusals mean. It knows no stream
// or subject of ours.
package link
