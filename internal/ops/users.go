package ops

import (
	"context"

	"github.com/foldgraph/foldgraph/internal/users"
)

type (
	// User is a person or a program with a token of its own.
	User = users.User
	// UserChange is a user as somebody added or removed them.
	UserChange = users.Change
	// Role says what a user may do.
	Role = users.Role
)

// AddUserRequest adds a user.
type AddUserRequest struct {
	Caller
	User User
}

// AddUser stores a user, and returns their token, of which only a hash is kept.
func (e *Engine) AddUser(ctx context.Context, request AddUserRequest) (token string, _ error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return "", err
	}
	return e.users.Add(ctx, userChange(request.Caller, request.User))
}

// UserRequest is a request that only names a user.
type UserRequest struct {
	Caller
	Name string
}

// RemoveUser ends a user's token and groups at once, in every process.
func (e *Engine) RemoveUser(ctx context.Context, request UserRequest) (UserChange, error) {
	if err := e.admitWrite(ctx, request.Caller, administer); err != nil {
		return UserChange{}, err
	}
	return e.users.Remove(ctx, userChange(request.Caller, User{Name: request.Name}))
}

func userChange(by Caller, user User) UserChange {
	return UserChange{User: user, Actor: by.Actor, Grade: by.Grade, Reason: by.Reason, Time: now()}
}

// Users returns the present users, by name.
func (e *Engine) Users(ctx context.Context, by Caller) ([]UserChange, error) {
	if err := e.admitOnStore(ctx, by, readStore); err != nil {
		return nil, err
	}
	return e.users.List(ctx)
}

// UserChanges returns every addition and removal of a user, oldest first.
func (e *Engine) UserChanges(ctx context.Context, by Caller) ([]UserChange, error) {
	if err := e.admitOnStore(ctx, by, readStore); err != nil {
		return nil, err
	}
	return e.users.Changes(ctx, 0)
}
