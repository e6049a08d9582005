// Package conformance holds the recorded cases that define what a run means,
// and the test that takes the engine through them.
package conformance
