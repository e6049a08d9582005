package foldgraph_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/streams"
)

func TestAGoNodeReachesOnlyItsOwnersPartOfUsers(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	store := must(ops.Open(ctx, ops.Config{Store: streams.Config{Dir: dir}}))
	token := must(store.AddUser(ctx, ops.AddUserRequest{User: ops.User{Name: "bob", Role: "user"}}))
	check(store.Close())
	engine := must(foldgraph.Open(ctx, foldgraph.Data(dir)))
	defer engine.Close()
	for _, namespace := range [][]string{{"users", "ann"}, {"users", "bob"}, {"docs"}} {
		check(engine.Memory().Put(ctx, namespace, "k", 1, nil))
	}

	type reach struct {
		User       string     `json:"user"`
		Namespaces [][]string `json:"namespaces"`
		Refused    bool       `json:"refused"`
	}
	check(engine.Serve(ctx, single[reach]("g", func(ctx context.Context, t task, _ reach) (reach, error) {
		_, getErr := t.Memory().Get(ctx, []string{"users", "ann"}, "k")
		_, loadErr := t.Memory().Load(ctx, strings.NewReader(`{"namespace": "users/ann", "key": "k", "value": 2}`))
		namespaces, err := t.Memory().Namespaces(ctx, nil)
		refused := errors.Is(getErr, foldgraph.ErrWrongCall) && errors.Is(loadErr, foldgraph.ErrWrongCall)
		return reach{t.User, namespaces, refused}, err
	})))
	request := httptest.NewRequest(http.MethodPost, "http://localhost/runs/wait", strings.NewReader(`{"assistant_id": "g", "input": {}}`))
	request.Header.Set("X-Api-Key", token)
	response := httptest.NewRecorder()
	must(engine.Handler(ctx, foldgraph.HTTPConfig{Token: "secret"})).ServeHTTP(response, request)
	same(t, strings.TrimSpace(response.Body.String()), `{"namespaces":[["docs"],["users","bob"]],"refused":true,"user":"bob"}`)
}
