package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// switched is the whole answer to an upgrade. The client reads exactly this, so that
// no buffer swallows the descriptors that follow.
const switched = "HTTP/1.1 101 Switching Protocols\r\n\r\n"

// Upgrade asks a route for the bare socket.
func Upgrade(ctx context.Context, socket, route string) (*net.UnixConn, error) {
	conn, err := Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	return UpgradeConn(conn, route)
}

// UpgradeConn is Upgrade on a connection that is already made.
func UpgradeConn(conn *net.UnixConn, route string) (_ *net.UnixConn, err error) {
	_ = conn.SetDeadline(time.Now().Add(patience))
	answer := make([]byte, len(switched))
	if _, err = io.WriteString(conn, "POST "+route+" HTTP/1.1\r\nHost: paddock\r\nContent-Length: 0\r\n\r\n"); err == nil {
		_, err = io.ReadFull(conn, answer)
	}
	if err == nil && string(answer) != switched {
		err = declined(io.MultiReader(bytes.NewReader(answer), conn))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, conn.SetDeadline(time.Time{})
}

// declined explains an answer that is not an upgrade.
func declined(answer io.Reader) error {
	response, err := http.ReadResponse(bufio.NewReader(answer), nil)
	if err == nil {
		defer response.Body.Close()
		if body, _ := io.ReadAll(io.LimitReader(response.Body, maxRequest)); json.Valid(body) {
			return failureOf(body)
		}
	}
	return errors.New("it is run by another release of paddock")
}

// TakeOver is the server's half of Upgrade.
func TakeOver(w http.ResponseWriter) (*net.UnixConn, error) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	socket := conn.(*slotConn).free()
	_ = socket.SetDeadline(time.Time{})
	if _, err := io.WriteString(socket, switched); err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}
