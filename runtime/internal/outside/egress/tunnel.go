package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	copyBuffer = 32 << 10
	spliceTurn = 200 * time.Millisecond
)

var buffers = sync.Pool{New: func() any { return new([copyBuffer]byte) }}

// Each splice holds a 1 MiB pipe, and once a user's pipes pass 64 MiB the
// kernel shrinks every new pipe of every program of theirs. So only a few
// streams splice at once, and only while they carry bulk.
var splicers = make(chan struct{}, 8)

// join copies both ways until both have ended or either fails, then closes both.
func (c *client) join(peer net.Conn) {
	defer c.Close()
	context.AfterFunc(c.ctx, func() { peer.Close() })
	_ = c.SetDeadline(time.Time{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := c.stream(c.Conn, peer, nil); err != nil {
			resetOnClose(peer)
			c.abort()
		}
	}()
	if err := c.stream(peer, c.Conn, c.unread); err != nil {
		// The peer may have answered and closed without reading everything.
		// Its answer still has to arrive.
		_ = closeWrite(peer)
		_ = peer.SetReadDeadline(time.Now().Add(time.Second))
	}
	<-done
}

// stream writes first and then all of src to dst, and passes on the end of file.
func (c *client) stream(dst, src net.Conn, first []byte) error {
	if len(first) > 0 {
		if _, err := dst.Write(first); err != nil {
			return err
		}
	}
	buffer := buffers.Get().(*[copyBuffer]byte)
	defer buffers.Put(buffer)
	for {
		n, err := src.Read(buffer[:])
		if n > 0 {
			c.touch()
			if _, err := dst.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if err == nil && n == copyBuffer {
			err = spliceForATurn(dst, src)
		}
		if errors.Is(err, io.EOF) {
			return closeWrite(dst)
		}
		if err != nil {
			return err
		}
	}
}

// spliceForATurn moves bytes inside the kernel for a short while, if it can.
// Only the read has a deadline: an interrupted write would lose data.
func spliceForATurn(dst, src net.Conn) error {
	to, toTCP := dst.(*net.TCPConn)
	from, fromTCP := src.(*net.TCPConn)
	if !toTCP || !fromTCP {
		return nil
	}
	select {
	case splicers <- struct{}{}:
		defer func() { <-splicers }()
	default:
		return nil
	}
	_ = from.SetReadDeadline(time.Now().Add(spliceTurn))
	_, err := to.ReadFrom(from)
	switch {
	case err == nil:
		return io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return from.SetReadDeadline(time.Time{})
	}
	return err
}

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

func resetOnClose(c net.Conn) {
	if tcp, ok := c.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}
