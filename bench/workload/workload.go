// Package workload holds the work that every engine is measured on. An engine's
// program fills in an [Engine] and calls [Main]. Every result is checked.
package workload

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ThreadSteps is the length of each thread in the threads workload.
	ThreadSteps = 10
	// MessageBytes is the size of a message in the chat workload.
	MessageBytes = 1024
	warmUpSteps  = 200
)

// Job is one measurement, which has a process and a store of its own.
type Job struct {
	Engine   string
	Workload string
	Size     int  // steps, tasks or threads
	Width    int  // threads at a time
	Lazy     bool // commits do not wait for an fsync
	Cluster  bool // the store is on three servers
	Baseline bool // Bin holds the programs of another commit

	Dir string // empty, for the store
	URL string // of the engine's server, if it has one
	Bin string // holds the engine and replay commands
}

// Figures are a job's measurements, by name.
type Figures map[string]float64

// Engine is one engine under test. Its nodes do no work.
type Engine struct {
	Chain  func(thread string, steps int) (counter int)
	FanOut func(thread string, tasks int) (items int)
	Chat   func(thread string, steps int) (messages int)
	// StateAt returns a chat's messages as of a step. It may be nil.
	StateAt func(thread string, step int) []string
	// Listings count a chat's history, each in its own way, by the name of their figure.
	Listings map[string]func(thread string) int
	// Stored is the size of the store, in bytes.
	Stored func() int64
	// Own are workloads that only this engine has.
	Own   map[string]func() Figures
	Close func()
	// Server is a process that the program has started, whose memory counts too. It may be 0.
	Server int
}

// Main does the job that its first argument describes, and prints the figures.
func Main(open func(Job) *Engine) {
	var job Job
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &job) != nil {
		log.Fatal("this program is started by the benchmark: use go run . in bench/")
	}
	e := open(job)
	Want(e.Chain("warm-up", warmUpSteps), warmUpSteps)
	before := e.Stored()
	figures := e.run(job)
	figures["peak_mb"] = peakMB() + Memory(e.Server, "status", "VmHWM")
	figures["stored_mb"] = float64(e.Stored()-before) / 1e6
	if job.Workload == "chat" && e.StateAt != nil {
		e.readChat(job.Size, figures)
	}
	e.Close()
	Check(json.NewEncoder(os.Stdout).Encode(figures))
}

func (e *Engine) run(job Job) Figures {
	one, found := map[string]func(string, int) int{"chain": e.Chain, "fan-out": e.FanOut, "chat": e.Chat}[job.Workload]
	switch {
	case found:
		return Rate(job.Size, func() { Want(one("t", job.Size), job.Size) })
	case job.Workload == "threads":
		return e.Threads("t", job.Size, job.Width)
	case e.Own[job.Workload] == nil:
		log.Fatalf("%s has no workload %q", job.Engine, job.Workload)
	}
	return e.Own[job.Workload]()
}

// Threads runs count short chains, width at a time.
func (e *Engine) Threads(prefix string, count, width int) Figures {
	took := make([]float64, count)
	figures := Rate(count*ThreadSteps, func() {
		var taken atomic.Int64
		var callers sync.WaitGroup
		for range width {
			callers.Go(func() {
				for i := int(taken.Add(1)) - 1; i < count; i = int(taken.Add(1)) - 1 {
					took[i] = Millis(func() { Want(e.Chain(fmt.Sprint(prefix, i), ThreadSteps), ThreadSteps) })
				}
			})
		}
		callers.Wait()
	})
	slices.Sort(took)
	figures["p50_ms"], figures["p99_ms"] = took[(count-1)/2], took[(count-1)*99/100]
	return figures
}

func (e *Engine) readChat(steps int, figures Figures) {
	var messages []string
	figures["state_ms"] = Millis(func() { messages = e.StateAt("t", steps/2) })
	Want(len(messages), steps/2)
	Want(len(messages[steps/2-1]), MessageBytes)
	for name, list := range e.Listings {
		figures[name] = Millis(func() { Want(list("t"), steps) })
	}
}

// Rate times work that does count of something.
func Rate(count int, work func()) Figures {
	cpu := cpuSeconds()
	seconds := Millis(work) / 1000
	return Figures{"seconds": seconds, "rate": float64(count) / seconds, "cpu_us": (cpuSeconds() - cpu) * 1e6 / float64(count)}
}

// Millis times work.
func Millis(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds() * 1000
}

// Message returns random base64, which no store can compress by much.
func Message() string {
	random := make([]byte, MessageBytes/4*3)
	rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

// Item is what task i of a fan-out appends.
func Item(i int) string { return fmt.Sprint("item-", i) }

// Check ends the job on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must returns v, or ends the job on an error.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Want ends the job on a wrong result.
func Want(got, want int) {
	if got != want {
		log.Fatalf("wrong result: got %d, want %d", got, want)
	}
}
