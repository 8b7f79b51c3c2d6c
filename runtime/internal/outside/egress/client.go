package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// client is an accepted connection. It holds one of its listener's slots until
// it is closed: by its handler, for idleness, or with the proxy.
type client struct {
	net.Conn
	ctx       context.Context
	cancel    context.CancelFunc
	unread    []byte  // taken from Conn but not yet handled
	leadsTo   *target // set once it is a tunnel whose requests the proxy reads
	opened    time.Time
	active    atomic.Int64 // when a byte last moved, as the time since opened
	neverIdle atomic.Bool  // it leads to a port of the host
}

type clientKey struct{}

// withClient notes on whose behalf the work under ctx is done.
func withClient(ctx context.Context, c *client) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

// accept runs handle for each connection. At the limit, newcomers wait in the
// kernel's backlog.
func (p *Proxy) accept(l net.Listener, idle time.Duration, handle func(*client)) {
	defer context.AfterFunc(p.ctx, func() { l.Close() })()
	defer l.Close()
	slots := make(chan struct{}, p.bounds.connections)
	for {
		select {
		case slots <- struct{}{}:
		case <-p.ctx.Done():
			return
		}
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of descriptors or memory, until another connection ends.
			<-slots
			time.Sleep(20 * time.Millisecond)
			continue
		}
		c := &client{Conn: conn, opened: time.Now()}
		c.ctx, c.cancel = context.WithCancel(withClient(p.ctx, c))
		context.AfterFunc(c.ctx, func() {
			conn.Close()
			<-slots
		})
		if idle > 0 {
			go c.closeWhenIdle(idle)
		}
		go handle(c)
	}
}

func (c *client) closeWhenIdle(limit time.Duration) {
	for left := limit; left > 0; left = limit - time.Since(c.opened) + time.Duration(c.active.Load()) {
		select {
		case <-time.After(left):
		case <-c.ctx.Done():
			return
		}
	}
	if !c.neverIdle.Load() {
		c.Close()
	}
}

func (c *client) touch() { c.active.Store(int64(time.Since(c.opened))) }

// peek waits for the next n bytes, and leaves them to be read.
func (c *client) peek(n int, limit time.Duration) ([]byte, error) {
	_ = c.SetReadDeadline(time.Now().Add(limit))
	more := make([]byte, max(0, n-len(c.unread)))
	got, err := io.ReadFull(c.Conn, more)
	if c.unread = append(c.unread, more[:got]...); err != nil {
		return nil, err
	}
	return c.unread[:n], nil
}

func (c *client) Read(b []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(b, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	defer c.touch()
	return c.Conn.Read(b)
}

func (c *client) Write(b []byte) (int, error) {
	defer c.touch()
	return c.Conn.Write(b)
}

func (c *client) CloseWrite() error { return closeWrite(c.Conn) }

func (c *client) Close() error {
	defer c.cancel()
	return c.Conn.Close()
}

// abort closes with a reset, so that a failure does not look like a clean end.
func (c *client) abort() {
	resetOnClose(c.Conn)
	c.Close()
}

// resetOnFailure is how a client that speaks no proxy protocol hears of one.
func (c *client) resetOnFailure(err error) {
	if err != nil {
		resetOnClose(c.Conn)
	}
}

// handoff is the listener through which net/http gets the clients that speak HTTP.
type handoff struct {
	clients chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newHandoff() *handoff {
	return &handoff{clients: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *handoff) put(c net.Conn) {
	select {
	case h.clients <- c:
	case <-h.closed:
		c.Close()
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case c := <-h.clients:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (h *handoff) Addr() net.Addr { return &net.TCPAddr{} }
