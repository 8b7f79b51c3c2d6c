package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/questions"
)

// The routes for questions.
const (
	RouteQuestions = "/v1/questions"
	RouteAnswer    = "/v1/answer"
	RouteEvents    = "/v1/events"
	// These are only on the socket inside.
	RouteName = "/internal/name"
	RouteWant = "/internal/want"
)

// QuestionList is the answer of RouteQuestions.
type QuestionList struct {
	Questions []questions.Question `json:"questions"`
}

// MaxWanted is how many of a Want's paths are looked at.
const MaxWanted = 8

// Want is the body for RouteWant: paths that the plan does not grant, and that a program is about to use.
type Want struct {
	Program string          `json:"program"`
	Permits []policy.Permit `json:"permits"`
}

// Questions returns those that wait. A sandbox that has ended has none.
func (l Sandbox) Questions(ctx context.Context) ([]questions.Question, error) {
	l.AwaitEndpoint(ctx)
	lists, err := control.Get[QuestionList](ctx, l.Control, RouteQuestions)
	if err == nil {
		for list := range lists {
			return list.Questions, nil
		}
		err = cmp.Or(ctx.Err(), initctl.ErrEnded)
	}
	// Its sockets close a moment before its name is free.
	if ctx.Err() == nil && (!l.running() || errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT)) {
		return nil, nil
	}
	return nil, fmt.Errorf("sandbox %s did not list its questions: %w", l.Name, err)
}

// Answer has the sandbox carry out a reply.
func (l Sandbox) Answer(ctx context.Context, reply questions.Reply) (denial.Answer, error) {
	if !l.AwaitEndpoint(ctx) {
		return denial.Answer{}, cmp.Or(ctx.Err(), initctl.ErrEnded)
	}
	return control.Call[denial.Answer](ctx, l.Control, RouteAnswer, reply)
}

// Events watches the sandbox until ctx or the sandbox ends.
func (l Sandbox) Events(ctx context.Context) (<-chan questions.Event, error) {
	if !l.AwaitEndpoint(ctx) {
		return nil, cmp.Or(ctx.Err(), initctl.ErrEnded)
	}
	return control.Get[questions.Event](ctx, l.Control, RouteEvents)
}
