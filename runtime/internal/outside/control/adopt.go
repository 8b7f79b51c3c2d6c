package control

import (
	"errors"
	"net"
	"os"
)

// Adopt listens on a socket that was bound outside this process's container, and
// closes the file. Ids mean nothing across a user namespace, so the mode of the
// socket's file, which only the host sees, alone decides who may connect.
func Adopt(file *os.File) (net.Listener, error) {
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	socket, ok := listener.(*net.UnixListener)
	if !ok {
		return nil, errors.New("not a Unix socket")
	}
	return &ownerOnly{UnixListener: socket, anyPeer: true}, nil
}
