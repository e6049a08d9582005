package users

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/clock"
)

// pollInterval is how often a process looks for removals, while it has sessions that wait.
const pollInterval = 250 * time.Millisecond

var errRemoved = fmt.Errorf("%w: its user has been removed", ErrBadToken)

// Session is a user whose token has been checked, for a request that may last.
type Session struct {
	User
	directory *Directory // nil for an issuer's token
	expires   time.Time  // of an issuer's token
}

// Open begins a session of the user whose token this is, or fails with [ErrBadToken].
func (d *Directory) Open(ctx context.Context, token string) (*Session, error) {
	user, err := d.Authenticate(ctx, token)
	if err != nil {
		return nil, err
	}
	return &Session{User: user, directory: d}, nil
}

// Check fails with [ErrBadToken] once the user has been removed, or the token has expired.
func (s *Session) Check(ctx context.Context) error {
	if s.directory == nil {
		if time.Now().After(s.expires) {
			return expired(s.expires)
		}
		return nil
	}
	last, err := s.directory.last(ctx, events.KeyOf(s.Name))
	if err == nil && last.Removed {
		return errRemoved
	}
	return err
}

// Wait returns when the session or the context ends. It outlasts an outage of the store.
func (s *Session) Wait(ctx context.Context) {
	if s.directory == nil {
		clock.Sleep(ctx, time.Until(s.expires))
		return
	}
	var checked uint64
	for clock.Sleep(ctx, pollInterval) {
		newest := s.directory.newestChange(ctx)
		if newest == checked {
			continue
		}
		err := s.Check(ctx)
		if errors.Is(err, ErrBadToken) {
			return
		}
		if err == nil {
			checked = newest
		}
	}
}

// poll lets all the sessions of a process share one read in each interval.
type poll struct {
	mutex  sync.Mutex
	newest uint64
	readAt time.Time
}

// newestChange returns the sequence of the last change to any user that has been seen.
func (d *Directory) newestChange(ctx context.Context) uint64 {
	p := &d.poll
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.readAt) >= pollInterval {
		last, _ := d.keys.Last(ctx, d.store.UserKey("*")) // after a failure the next interval tries again
		p.newest, p.readAt = max(p.newest, last.Seq), time.Now()
	}
	return p.newest
}
