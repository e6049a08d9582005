package foldgraph

import (
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/watch"
)

// CallOption is a setting of one call. Each says which calls take it, and any
// other call fails with [ErrWrongCall].
type CallOption func(*settings) error

// method is one of the methods that take a [CallOption].
type method int

const (
	runMethod method = iota
	streamMethod
	resumeMethod
	updateMethod
	signalMethod
	cancelMethod
	rewindMethod
	migrateMethod
	forkMethod
	deleteMethod
	deployMethod
	watchMethod
	userMethod
)

func (m method) String() string {
	return [...]string{
		runMethod: "Run", streamMethod: "Stream", resumeMethod: "Resume", updateMethod: "Update",
		signalMethod: "Signal", cancelMethod: "Cancel", rewindMethod: "Rewind", migrateMethod: "Migrate",
		forkMethod: "Fork", deleteMethod: "Delete", deployMethod: "Deploy", watchMethod: "Watch",
		userMethod: "AddUser or RemoveUser",
	}[m]
}

var (
	starting   = []method{runMethod, streamMethod}
	repeatable = []method{
		runMethod, streamMethod, resumeMethod, updateMethod, signalMethod, cancelMethod, rewindMethod, migrateMethod,
	}
	writing = append([]method{forkMethod, deleteMethod, deployMethod, userMethod}, repeatable...)
)

// settings are the options of one call.
type settings struct {
	ops.Caller
	method  method
	context map[string]any
	answers []events.Answer
	signer  ssh.Signer
	wait    ops.Wait
	ifBusy  ops.IfBusy
	run     string
	asNode  string
	renames map[string]string
	erase   bool
	noUndo  bool
	watch   watch.Options
}

// processUser is the caller where no option names another.
func processUser() ops.Caller { return ops.Caller{Actor: osUser()} }

func settingsOf(m method, options []CallOption) (*settings, error) {
	s := &settings{Caller: processUser(), method: m, wait: ops.UntilStoppedOrCancel}
	for _, option := range options {
		if err := option(s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// checkedOption is an option that only some methods take, and that may refuse its argument.
func checkedOption(name string, methods []method, set func(*settings) error) CallOption {
	return func(s *settings) error {
		if !slices.Contains(methods, s.method) {
			return refusal.WrongCall("%v does not take the option %s; these do: %v", s.method, name, methods)
		}
		return set(s)
	}
}

func callOption(name string, methods []method, set func(*settings)) CallOption {
	return checkedOption(name, methods, func(s *settings) error {
		set(s)
		return nil
	})
}

// Actor says who makes any call that writes. The default is the user of the process.
func Actor(name string) CallOption {
	return callOption("Actor", writing, func(s *settings) { s.Actor = name })
}

// Reason says why any call that writes is made.
func Reason(text string) CallOption {
	return callOption("Reason", writing, func(s *settings) { s.Reason = text })
}

// RequestID makes a call safe to repeat: one with an ID that the thread has seen
// lately changes nothing. Any call that writes takes it, but Fork, Delete, Deploy and those for users.
func RequestID(id string) CallOption {
	return callOption("RequestID", repeatable, func(s *settings) { s.Origin.Request = id })
}

// RunContext gives Run or Stream read-only values that are not state, such as a
// user's ID, as a struct or a map. They are stored with the run; see [Task.Context].
func RunContext(values any) CallOption {
	return checkedOption("RunContext", starting, func(s *settings) error {
		value, err := argument("the run's context", values)
		s.context, _ = value.(map[string]any)
		if s.context == nil && value != nil {
			return wrongValue("the run's context", fmt.Errorf("want a struct or a map, and got a %T", values))
		}
		return err
	})
}

// Detach makes Run, Resume or Cancel return once the call is in the log. The run goes on
// in a process that serves the graph, or during [Graph.Wait].
func Detach() CallOption {
	methods := []method{runMethod, resumeMethod, cancelMethod}
	return callOption("Detach", methods, func(s *settings) { s.wait = ops.Detach })
}

// RejectIfBusy makes Run or Stream fail with [ErrBusy] if the thread has another
// run. By default the run waits for its turn.
func RejectIfBusy() CallOption {
	return callOption("RejectIfBusy", starting, func(s *settings) { s.ifBusy = ops.Reject })
}

// Answer gives Resume or Stream the answer to the only open interrupt. It is refused if
// another actor has replaced the last question; [AnswerTo] says which one is meant.
func Answer(value any) CallOption { return AnswerTo("", value) }

// AnswerTo is [Answer] for the interrupt with this ID. It may be given several times.
func AnswerTo(interrupt string, value any) CallOption {
	return checkedOption("Answer", []method{resumeMethod, streamMethod}, func(s *settings) error {
		answer, err := argument("the answer", value)
		s.answers = append(s.answers, events.Answer{Interrupt: interrupt, Value: answer})
		return err
	})
}

// OnlyRun makes Cancel stop only the run with this ID, which may still be queued.
func OnlyRun(id string) CallOption {
	return checkedOption("OnlyRun", []method{cancelMethod}, func(s *settings) error {
		if id == "" {
			return refusal.WrongCall("OnlyRun needs the ID of a run, and is given none")
		}
		s.run = id
		return nil
	})
}

// NoUndo makes Cancel undo nothing, and give up an undo that has begun. The thread's warnings name what is left.
// It makes Delete take a thread that has work to undo.
func NoUndo() CallOption {
	return callOption("NoUndo", []method{cancelMethod, deleteMethod}, func(s *settings) { s.noUndo = true })
}

// AsNode makes Update count as a run of a node, whose edges give the next tasks.
func AsNode(node string) CallOption {
	return callOption("AsNode", []method{updateMethod}, func(s *settings) { s.asNode = node })
}

// Rename tells Migrate the new name of a node that is scheduled or waiting.
func Rename(from, to string) CallOption {
	return callOption("Rename", []method{migrateMethod}, func(s *settings) {
		if s.renames == nil {
			s.renames = map[string]string{}
		}
		s.renames[from] = to
	})
}

// Erase makes Delete also overwrite the thread's bytes on disk.
func Erase() CallOption {
	return callOption("Erase", []method{deleteMethod}, func(s *settings) { s.erase = true })
}

// After makes Watch go on from an earlier [Event]'s cursor, and miss or repeat no
// checkpoint. With the empty cursor it starts at the thread's first event.
func After(cursor string) CallOption {
	return checkedOption("After", []method{watchMethod}, func(s *settings) (err error) {
		s.watch.After = new(watch.Cursor)
		if cursor != "" {
			*s.watch.After, err = watch.ParseCursor(cursor)
		}
		return err
	})
}

// Subgraphs makes Watch or Stream include the events of subgraphs.
func Subgraphs() CallOption {
	return callOption("Subgraphs", []method{watchMethod, streamMethod}, func(s *settings) { s.watch.Subgraphs = true })
}
