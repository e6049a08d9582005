package script

import (
	"maps"
	"slices"

	"go.starlark.net/starlark"
)

// Role is the job of a script. It decides which names the script sees, and
// which method runs it.
type Role string

// The roles.
const (
	Node     Role = "node"     // [Script.Run]: state, task, interrupt, emit, memory, callback
	Router   Role = "router"   // [Script.Route]: state
	Reducer  Role = "reducer"  // [Script.Reduce]: old, new
	Request  Role = "request"  // [Script.Eval], for request, key and params: state, task, callback
	Until    Role = "until"    // [Script.Time]: state, and task without its id and attempt
	Charge   Role = "limit"    // [Script.Eval], for a limit's key and cost: state, task
	Prompt   Role = "prompt"   // [Script.Eval], for a model's system and messages: state, task, memory to read
	Response Role = "response" // [Script.Run]: state, task, reply
	When     Role = "when"     // [Script.Test]: error
	Trigger  Role = "trigger"  // [Script.Eval]: message
	Migrate  Role = "migrate"  // [Script.Eval]: state, as a copy that it may change
)

// The values of END and ABORT.
const (
	end   = "END"
	abort = "ABORT"
)

type scope struct {
	params []string
	names  starlark.StringDict
}

var (
	commonNames = merged(numberBuiltins(), starlark.StringDict{
		"sum":    newBuiltin("sum", sum),
		"round":  computing(newBuiltin("round", round)),
		"format": newBuiltin("format", format),
		"json":   jsonModule(),
		"math":   mathModule(),
		"time":   timeModule(),
	})
	flowNames = merged(commonNames, starlark.StringDict{
		"Send":      newBuiltin("Send", newSend),
		"Command":   newBuiltin("Command", newCommand),
		"Overwrite": newBuiltin("Overwrite", newOverwrite),
		"END":       starlark.String(end),
		"ABORT":     starlark.String(abort),
	})
	requestNames = merged(commonNames, starlark.StringDict{"callback": newBuiltin("callback", callback)})
	nodeNames    = merged(flowNames, starlark.StringDict{
		"callback":  requestNames["callback"],
		"interrupt": newBuiltin("interrupt", interrupt),
		"emit":      newBuiltin("emit", emit),
		"memory":    memoryModule,
	})
)

var scopes = map[Role]scope{
	Node:     {[]string{"state", "task"}, nodeNames},
	Router:   {[]string{"state"}, flowNames},
	Reducer:  {[]string{"old", "new"}, commonNames},
	Request:  {[]string{"state", "task"}, requestNames},
	Until:    {[]string{"state", "task"}, commonNames},
	Charge:   {[]string{"state", "task"}, commonNames},
	Prompt:   {[]string{"state", "task"}, merged(commonNames, starlark.StringDict{"memory": recallModule})},
	Response: {[]string{"state", "task", "reply"}, flowNames},
	When:     {[]string{"error"}, commonNames},
	Trigger:  {[]string{"message"}, flowNames},
	Migrate:  {[]string{"state"}, commonNames},
}

func (s scope) has(name string) bool { return s.names.Has(name) || slices.Contains(s.params, name) }

func merged(base, more starlark.StringDict) starlark.StringDict {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}
