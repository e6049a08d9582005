// Package sim is a deterministic simulation of foldgraph: the real fold service,
// history and fold, on a simulated log, network and clock. One seed decides the
// graph, the calls, the faults and the order of everything, so a seed that fails
// fails again. docs/simulation.md says how to use it.
//
// The clock is that of [testing/synctest]. Every call of the log and every task
// parks its goroutine, and the scheduler releases one at a time, when all others
// are blocked. The simulation's own state belongs to the scheduler's goroutine;
// others reach it only through [scheduler.arrive].
package sim
