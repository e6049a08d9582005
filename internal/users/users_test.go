package users_test

import (
	"crypto/ed25519"
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/internal/users"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAUserFromAddToRemove(t *testing.T) {
	ctx, server := t.Context(), natstest.NewServer(t)
	here := users.New(natstest.Open(t, streams.Config{URL: server.URL()}))
	there := users.New(natstest.Open(t, streams.Config{URL: server.URL()}))
	if listed, err := there.List(ctx); err != nil || len(listed) > 0 {
		t.Fatalf("a new store has %v, %v", listed, err)
	}
	public, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	key := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
	bob := users.User{Name: "bob.*", Role: users.RoleUser, Groups: []string{"risk", "credit", "risk"}, Key: key + " me\r\n"}
	token, err := here.Add(ctx, users.Change{User: bob, Actor: "ann"})
	if err != nil {
		t.Fatal(err)
	}
	bob.Groups, bob.Key = []string{"credit", "risk"}, key
	if got, err := there.Authenticate(ctx, token); err != nil || !reflect.DeepEqual(got, bob) {
		t.Errorf("the token gives %+v, %v", got, err)
	}
	if files := natstest.FilesHolding(t, server.Dir(), token[len(token)-20:]); len(files) > 0 {
		t.Errorf("the token is stored in %v", files)
	}
	for _, wrong := range []string{"", token + "A", token[:len(token)-1], "fgu_*_A"} {
		if _, err := there.Authenticate(ctx, wrong); !errors.Is(err, users.ErrBadToken) {
			t.Errorf("the token %q gives %v", wrong, err)
		}
	}

	for range 2 {
		if _, err := here.Remove(ctx, users.Change{User: users.User{Name: bob.Name}, Actor: "cat"}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := there.Authenticate(ctx, token); !errors.Is(err, users.ErrBadToken) {
		t.Errorf("a removed user's token gives %v", err)
	}
	if _, err := there.Get(ctx, bob.Name); !errors.Is(err, users.ErrNoUser) {
		t.Errorf("a removed user gives %v", err)
	}
	if _, err := there.Add(ctx, users.Change{User: bob}); !errors.Is(err, refusal.ErrRefused) {
		t.Errorf("using the name again gives %v", err)
	}
	changes, err := there.Changes(ctx, 0)
	if err != nil || len(changes) != 2 || changes[0].Actor != "ann" || changes[1].Actor != "cat" || !changes[1].Removed {
		t.Errorf("the changes are %+v, %v", changes, err)
	}
	if listed, err := there.List(ctx); err != nil || len(listed) > 0 {
		t.Errorf("the list has %v, %v", listed, err)
	}
}

func TestWrongUsersAreRefused(t *testing.T) {
	directory := users.New(natstest.Store(t))
	for want, user := range map[string]users.User{
		"1 to 256 bytes":         {Role: "user"},
		"\"oidc:x\" has a colon": {Name: "oidc:x", Role: "user"},
		"\"a/b\" has a colon":    {Name: "a/b", Role: "user"},
		"printable":              {Name: "a\nb", Role: "user"},
		"nobody is named":        {Name: "http", Role: "user"},
		"no role":                {Name: "a", Role: "root"},
		"a group's name":         {Name: "a", Role: "user", Groups: []string{""}},
		"a private one":          {Name: "a", Role: "user", Key: "-----BEGIN OPENSSH PRIVATE KEY-----"},
		"not an SSH public key":  {Name: "a", Role: "user", Key: "hello"},
	} {
		_, err := directory.Add(t.Context(), users.Change{User: user})
		if !errors.Is(err, refusal.ErrWrongCall) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", user, err, want)
		}
	}
}
