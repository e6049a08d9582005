package nodes

import (
	"context"

	"github.com/foldgraph/foldgraph/events"
)

// Charge runs the scripts of a node's limit. It returns the key, and how many starts the attempt counts as.
func Charge(ctx context.Context, a *Attempt) (key string, cost float64, _ *events.Error) {
	key, err := a.limitKey(ctx)
	if err == nil {
		cost, err = a.limitCost(ctx)
	}
	if err != nil {
		return "", 0, failed(err).Error
	}
	return key, cost, nil
}

func (a *Attempt) limitKey(ctx context.Context) (string, error) {
	if a.Node.Limit.Key == nil {
		return "", nil
	}
	key, err := compiled(a.Node.Limit.Key).Eval(ctx, a.env())
	if err != nil {
		return "", err
	}
	return "=" + textOf(key), nil // so that the empty key is not the limit without one
}

func (a *Attempt) limitCost(ctx context.Context) (float64, error) {
	if a.Node.Limit.Cost == nil {
		return 1, nil
	}
	value, err := compiled(a.Node.Limit.Cost).Eval(ctx, a.env())
	if err != nil {
		return 0, err
	}
	cost := -1.0
	switch number := events.Rounded(value).(type) {
	case int64:
		cost = float64(number)
	case float64:
		cost = number
	}
	if cost < 0 {
		return 0, events.Errorf(events.BadValue,
			"the cost of the limit %q must be a number that is 0 or more, and it is %q",
			a.Node.Limit.Name, excerpt(textOf(value)))
	}
	return cost, nil
}

// paced makes each request pay the node's limit as it leaves. A wait for that is no part of the timeout.
func (a *Attempt) paced(ctx context.Context, send sender) sender {
	if a.Pay == nil {
		return send
	}
	var clock *taskClock
	if a.permit != nil {
		clock = a.permit.clock
	}
	return func() (*events.Write, error) {
		clock.pause()
		err := a.Pay(ctx)
		clock.resume()
		if err != nil {
			return nil, err
		}
		return send()
	}
}
