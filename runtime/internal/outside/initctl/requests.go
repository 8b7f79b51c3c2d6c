package initctl

import (
	"context"
	"encoding/json"
	"os"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Handler answers a request that a trapped call waits on. Each runs on a goroutine of its own and
// may take long. ctx ends when the caller or the sandbox does. The files are closed afterwards.
type Handler func(ctx context.Context, request *wire.Request, files []*os.File) wire.Answer

// Serve sets the handler. Until then every request is refused.
func (c *Client) Serve(handler Handler) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.handler = handler
}

func (c *Client) serve(id int, request *wire.Request, files []*os.File) {
	if request.Withdrawn {
		c.withdraw(id)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.mutex.Lock()
	handler := c.handler
	c.serving[id] = cancel
	c.mutex.Unlock()
	go func() {
		defer c.withdraw(id)
		defer wire.CloseAll(files)
		var answer wire.Answer
		if handler != nil {
			answer = handler(ctx, request, files)
		}
		_ = c.Tell(wire.Message{ID: id, Answer: &answer}) // with init gone, nobody waits
	}()
}

func (c *Client) withdraw(id int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if cancel := c.serving[id]; cancel != nil {
		cancel()
		delete(c.serving, id)
	}
}

func (c *Client) withdrawAll() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, cancel := range c.serving {
		cancel()
	}
}

// Replan returns once the broker and the guard judge by plan.
func (c *Client) Replan(ctx context.Context, plan *policy.Plan) error {
	data, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	call, err := c.Ask(ctx, wire.Message{Replan: &wire.Replan{Plan: data}})
	if err == nil {
		call.Forget()
	}
	return err
}
