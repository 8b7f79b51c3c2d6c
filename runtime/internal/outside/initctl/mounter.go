package initctl

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Mounter changes the mounts of a live sandbox, whose init has given up the right to. The
// work is done by a child of the launcher, which starts at the first request.
type Mounter struct {
	binary string
	init   *Client
	failed func(error)

	mutex  sync.Mutex
	pid    int
	client *Client
	closed bool
}

// NewMounter starts nothing yet. failed is called if masks can no longer be kept in place.
func NewMounter(binary string, init *Client, failed func(error)) *Mounter {
	return &Mounter{binary: binary, init: init, failed: failed}
}

// Mount adds mounts and masks, and keeps those masks in place until Close.
func (m *Mounter) Mount(ctx context.Context, request wire.Mounting) error {
	client, err := m.connect(ctx)
	if err != nil {
		return err
	}
	call, err := client.Ask(ctx, wire.Message{Mounting: &request})
	if err == nil {
		call.Forget()
	}
	return err
}

func (m *Mounter) connect(ctx context.Context) (*Client, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.closed {
		return nil, ErrEnded
	}
	if m.client != nil {
		return m.client, nil
	}
	call, err := m.init.Ask(ctx, wire.Message{Join: &wire.Join{}})
	if err != nil {
		return nil, err
	}
	call.Forget()
	defer wire.CloseAll(call.Files)
	if len(call.Files) != 2 {
		return nil, errors.New("out of file descriptors")
	}
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if m.pid, err = forkMounter(m.binary, call.Files[0], theirs, call.Files[1]); err != nil {
		conn.Close()
		return nil, fmt.Errorf("starting %s: %w", wire.MounterName, err)
	}
	m.client = NewClient(conn, func(*wire.Events) {})
	go m.watch(m.client)
	return m.client, nil
}

func (m *Mounter) watch(client *Client) {
	<-client.Ended()
	m.mutex.Lock()
	closed := m.closed
	m.mutex.Unlock()
	switch last := client.Closing(); {
	case closed:
	case last != nil:
		m.failed(errors.New(last.Failure))
	default:
		m.failed(errors.New(wire.MounterName + ", which keeps denied files hidden, has ended"))
	}
}

// Close ends the child, if there is one. Call it when the sandbox has ended.
func (m *Mounter) Close() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.closed = true; m.client == nil {
		return nil
	}
	_ = unix.Kill(m.pid, unix.SIGKILL)
	reap(m.pid)
	return m.client.conn.Close()
}
