package users

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// TokenPrefix begins every user's token. Then come the key of the user's name, and the secret.
const TokenPrefix = "fgu_"

var tokenPattern = regexp.MustCompile(`^` + TokenPrefix + `([0-9a-f]{32})_[A-Z2-7]+$`)

var (
	// ErrNoUser means that no user has a name: none was added, or they were removed.
	ErrNoUser = errors.New("no such user")
	// ErrBadToken means that a token is nobody's, or a removed user's.
	ErrBadToken = errors.New("the token is not valid")
)

// stored is one message of the stream.
type stored struct {
	Format int `json:"v"`
	Change
	// TokenHash needs no salt or stretching, since a token is random.
	TokenHash events.Digest `json:"token_hash"`
}

// Directory is a store's users. It is safe for concurrent use.
type Directory struct {
	store *streams.Store
	keys  *streams.Keyspace
	poll  poll
}

// New returns the users of a store.
func New(store *streams.Store) *Directory { return &Directory{store: store, keys: store.UserKeys()} }

// Add stores a new user, and returns their token. A name is never used twice, so that
// it means one person in every history.
func (d *Directory) Add(ctx context.Context, change Change) (token string, err error) {
	change.User, err = change.normalized()
	if err != nil {
		return "", err
	}
	token = TokenPrefix + string(events.KeyOf(change.Name)) + "_" + rand.Text()
	err = d.put(ctx, stored{Change: change, TokenHash: events.DigestOf([]byte(token))}, 0)
	if errors.Is(err, streams.ErrConflict) {
		err = refusal.Refused("the name %q is taken, and not even a removed user's is used again; choose another",
			change.Name)
	}
	if err != nil {
		return "", err
	}
	return token, nil
}

// Remove ends the user that change names, and returns the removal. To repeat it changes nothing.
func (d *Directory) Remove(ctx context.Context, change Change) (Change, error) {
	for {
		last, err := d.last(ctx, events.KeyOf(change.Name))
		switch {
		case err != nil:
			return Change{}, err
		case last.Seq == 0:
			return Change{}, refusal.Refused("%w: %q", ErrNoUser, change.Name)
		case last.Removed:
			return last.Change, nil
		}
		change.User, change.Removed = last.User, true
		err = d.put(ctx, stored{Change: change, TokenHash: last.TokenHash}, last.Seq)
		if !errors.Is(err, streams.ErrConflict) {
			return change, err
		}
	}
}

// Get returns the user of a name, or fails with [ErrNoUser].
func (d *Directory) Get(ctx context.Context, name string) (User, error) {
	last, err := d.last(ctx, events.KeyOf(name))
	if err != nil {
		return User{}, err
	}
	if last.Seq == 0 || last.Removed {
		return User{}, refusal.Refused("%w: %q", ErrNoUser, name)
	}
	return last.User, nil
}

// Authenticate returns the user whose token this is, or fails with [ErrBadToken].
func (d *Directory) Authenticate(ctx context.Context, token string) (User, error) {
	var last stored
	if parts := tokenPattern.FindStringSubmatch(token); parts != nil {
		var err error
		last, err = d.last(ctx, events.Key(parts[1]))
		if err != nil {
			return User{}, err
		}
	}
	switch hash := events.DigestOf([]byte(token)); {
	case subtle.ConstantTimeCompare([]byte(hash), []byte(last.TokenHash)) != 1:
		return User{}, fmt.Errorf("%w: it is unknown", ErrBadToken)
	case last.Removed:
		return User{}, errRemoved
	}
	return last.User, nil
}

// Changes returns, oldest first, the changes to all users whose Seq is above after.
func (d *Directory) Changes(ctx context.Context, after uint64) ([]Change, error) {
	all := d.store.UserKey("*")
	newest, err := d.keys.Last(ctx, all)
	if err != nil || newest.Seq <= after {
		return nil, err
	}
	var changes []Change
	for revision, err := range d.keys.Scan(ctx, all, after, newest.Seq) {
		if err != nil {
			return nil, err
		}
		message, err := decode(revision)
		if err != nil {
			return nil, err
		}
		changes = append(changes, message.Change)
	}
	return changes, nil
}

// List returns the present users by name, each as they were added.
func (d *Directory) List(ctx context.Context) ([]Change, error) {
	changes, err := d.Changes(ctx, 0)
	present := map[string]Change{}
	for _, change := range changes {
		present[change.Name] = change
		if change.Removed {
			delete(present, change.Name)
		}
	}
	return slices.SortedFunc(maps.Values(present), func(a, b Change) int { return cmp.Compare(a.Name, b.Name) }), err
}

func (d *Directory) last(ctx context.Context, name events.Key) (stored, error) {
	revision, err := d.keys.Last(ctx, d.store.UserKey(name))
	if err != nil || revision.Seq == 0 {
		return stored{}, err
	}
	return decode(revision)
}

func (d *Directory) put(ctx context.Context, message stored, expect uint64) error {
	message.Format = events.Format
	data, err := events.Marshal(message)
	if err != nil {
		return err
	}
	_, err = d.keys.Put(ctx, d.store.UserKey(events.KeyOf(message.Name)), expect, data)
	return err
}

func decode(revision streams.Revision) (message stored, _ error) {
	if err := events.Unmarshal(revision.Data, &message); err != nil {
		return message, fmt.Errorf("%w: the user on %s: %w", streams.ErrDamaged, revision.Key, err)
	}
	if message.Format > events.Format {
		return message, fmt.Errorf("the user on %s was %w", revision.Key, events.ErrNewerFormat)
	}
	message.Seq = revision.Seq
	return message, nil
}
