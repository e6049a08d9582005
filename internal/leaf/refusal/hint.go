package refusal

import (
	"errors"
	"fmt"
)

// Fix names a change to a call's arguments that gets past a refusal. Each front
// spells its arguments in its own way, so the refusal's text leaves that advice out.
type Fix string

// The fixes.
const (
	Enqueue    Fix = "enqueue"     // let the run wait for its turn
	RenameNode Fix = "rename_node" // name the successor of a node that a migration lacks
	RenameJoin Fix = "rename_join" // the same for the nodes of a join

	Override Fix = "override" // say that an approval may be passed by
	Sign     Fix = "sign"     // sign the answer
	NoUndo   Fix = "no_undo"  // delete a thread without undoing its work

	RestoreErased Fix = "restore_erased" // import a thread although it was erased
	ListThreads   Fix = "list_threads"   // give a listing of threads, as JSON
	GiveSealKey   Fix = "give_seal_key"  // give the public key that has signed a checkpoint
)

type fixable struct {
	error
	fix Fix
}

func (f *fixable) Unwrap() error { return f.error }

// WithFix returns an error that reads as err, and carries a fix.
func WithFix(fix Fix, err error) error { return &fixable{err, fix} }

// Hints are one front's words for each fix.
type Hints map[Fix]string

// Add appends the hint for an error's fix, if it has one.
func (h Hints) Add(err error) error {
	found, has := errors.AsType[*fixable](err)
	if !has || h[found.fix] == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, h[found.fix])
}

// HasFix reports whether an error carries this fix.
func HasFix(err error, fix Fix) bool {
	found, has := errors.AsType[*fixable](err)
	return has && found.fix == fix
}
