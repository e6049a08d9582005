package foldgraph

import (
	"cmp"
	"context"

	"github.com/foldgraph/foldgraph/internal/ops"
)

// User is a person or a program that the store knows, as after engine user add.
type User struct {
	Name   string   // it is never used again, even after a removal
	Role   string   // "user", which is the default, "operator", "auditor" or "admin"
	Groups []string // for [Approval.Group]
	Graphs []string // that the role is narrowed to; none is all
	Key    string   // the SSH public key that [Sign] is checked against, as in authorized_keys
}

// AddUser stores a user, and returns their token, of which only a hash is kept.
func (e *Engine) AddUser(ctx context.Context, user User, options ...CallOption) (token string, _ error) {
	s, err := settingsOf(userMethod, options)
	if err != nil {
		return "", err
	}
	role := ops.Role(cmp.Or(user.Role, "user"))
	added := ops.User{Name: user.Name, Role: role, Groups: user.Groups, Graphs: user.Graphs, Key: user.Key}
	token, err = e.ops.AddUser(ctx, ops.AddUserRequest{Caller: s.Caller, User: added})
	return token, public(err)
}

// RemoveUser ends a user's token and groups at once, in every process.
func (e *Engine) RemoveUser(ctx context.Context, name string, options ...CallOption) error {
	s, err := settingsOf(userMethod, options)
	if err != nil {
		return err
	}
	_, err = e.ops.RemoveUser(ctx, ops.UserRequest{Caller: s.Caller, Name: name})
	return public(err)
}
