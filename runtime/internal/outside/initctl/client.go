package initctl

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// ErrEnded is the answer to a request that the sandbox did not live to answer.
var ErrEnded = errors.New("the sandbox has ended")

// Refusal is init's reason for not doing what was asked.
type Refusal struct{ wire.Reply }

func (r *Refusal) Error() string { return r.Reply.Error }

// Client is the launcher's side of the talk with an init that has said hello.
type Client struct {
	conn   *wire.Conn
	ended  chan struct{}
	closed *wire.Closing

	mutex   sync.Mutex
	lastID  int
	calls   map[int]*Call
	handler Handler
	// serving cancels the requests that are being answered, by their ID.
	serving map[int]context.CancelFunc
}

// Call is a request that init has accepted.
type Call struct {
	client  *Client
	id      int
	replied chan struct{}
	reply   wire.Reply
	// Files came with the reply, and are the caller's to close.
	Files []*os.File
	// Suspended gets a value when the process stops, and Exited its exit status.
	Suspended chan struct{}
	Exited    chan int
}

// NewClient starts reading from init. events is called on the reading goroutine.
func NewClient(conn *wire.Conn, events func(*wire.Events)) *Client {
	c := &Client{conn: conn, ended: make(chan struct{}), lastID: wire.MainID, calls: map[int]*Call{}, serving: map[int]context.CancelFunc{}}
	go c.read(events)
	return c
}

// Ended is closed when init has said its last.
func (c *Client) Ended() <-chan struct{} { return c.ended }

// Closing is init's last message, or nil if it died without one. Call it after Ended.
func (c *Client) Closing() *wire.Closing { return c.closed }

func (c *Client) read(events func(*wire.Events)) {
	defer close(c.ended)
	defer c.withdrawAll()
	for c.closed == nil {
		message, files, err := c.conn.Receive()
		switch {
		case err != nil:
			return
		case message.Events != nil:
			events(message.Events)
		case message.Request != nil:
			c.serve(message.ID, message.Request, files)
		case message.Closing != nil:
			c.closed = message.Closing
		default:
			c.deliver(message, files)
		}
	}
}

func (c *Client) deliver(message wire.Message, files []*os.File) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	call := c.calls[message.ID]
	switch {
	case call == nil:
		wire.CloseAll(files)
	case message.Reply != nil:
		call.reply, call.Files = *message.Reply, files
		close(call.replied)
	case message.Status != nil && message.Status.Suspended:
		select {
		case call.Suspended <- struct{}{}:
		default:
		}
	case message.Status != nil:
		call.Exited <- message.Status.Code
	}
}

// Ask sends a request and waits for the reply. A message without an ID gets a new one.
func (c *Client) Ask(ctx context.Context, message wire.Message, files ...*os.File) (*Call, error) {
	c.mutex.Lock()
	if message.ID == 0 {
		c.lastID++
		message.ID = c.lastID
	}
	call := &Call{client: c, id: message.ID, replied: make(chan struct{}), Suspended: make(chan struct{}, 1), Exited: make(chan int, 1)}
	c.calls[call.id] = call
	c.mutex.Unlock()

	err := ErrEnded
	if c.conn.Send(message, files...) == nil {
		err = call.await(ctx)
	}
	if err != nil {
		call.Forget()
		wire.CloseAll(call.Files)
		return nil, err
	}
	return call, nil
}

func (c *Call) await(ctx context.Context) error {
	select {
	case <-c.replied:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.client.ended:
		select {
		case <-c.replied:
		default:
			return ErrEnded
		}
	}
	if c.reply.Error != "" {
		return &Refusal{c.reply}
	}
	return nil
}

// Tell sends a message that has no reply.
func (c *Client) Tell(message wire.Message) error {
	if c.conn.Send(message) != nil {
		return ErrEnded
	}
	return nil
}

// Signal signals the process that this call started.
func (c *Call) Signal(signal wire.Signal) error {
	return c.client.Tell(wire.Message{ID: c.id, Signal: &signal})
}

// Wait returns the exit status of the process that this call started.
func (c *Call) Wait(ctx context.Context) (int, error) {
	select {
	case code := <-c.Exited:
		return code, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-c.client.ended:
	}
	select {
	case code := <-c.Exited:
		return code, nil
	default:
		return 0, ErrEnded
	}
}

// Forget drops whatever init still says about this call.
func (c *Call) Forget() {
	c.client.mutex.Lock()
	defer c.client.mutex.Unlock()
	delete(c.client.calls, c.id)
}
