package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Publish opens and closes listeners on the host until they are for these ports inside. Open connections stay.
// notices names each port that got another number, because the host's was taken. Calls must not overlap.
func (n *Network) Publish(client *initctl.Client, ports []int) (notices []string, err error) {
	// Without a network namespace, a server inside is on the host's loopback already.
	if !n.isolated {
		return nil, nil
	}
	for port, listener := range n.published {
		if !slices.Contains(ports, port) {
			listener.Close()
			delete(n.published, port)
		}
	}
	for _, port := range ports {
		if n.published[port] != nil {
			continue
		}
		listener, err := listenOnHost(port)
		if err != nil {
			return nil, err
		}
		if got := listener.Addr().(*net.TCPAddr).Port; got != port {
			notices = append(notices, fmt.Sprintf("the host's port %d is taken, so the sandbox's is published at 127.0.0.1:%d", port, got))
		}
		n.published[port] = listener
		go n.Proxy.Relay(listener, func(ctx context.Context) (net.Conn, error) { return dialInside(ctx, client, port) })
	}
	return notices, nil
}

// listenOnHost takes the port, or any free one if something has it already.
func listenOnHost(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp4", loopback(port).String())
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("network.publish: %w\n  This host keeps that port for root; publish one from 1024 up", err)
	} else if err != nil {
		listener, err = net.Listen("tcp4", loopback(0).String())
	}
	if err != nil {
		return nil, fmt.Errorf("network.publish: %w\n  Is the loopback interface up?", err)
	}
	return listener, nil
}

func dialInside(ctx context.Context, client *initctl.Client, port int) (net.Conn, error) {
	call, err := client.Ask(ctx, wire.Message{Dial: &wire.Dial{Port: port}})
	if err != nil {
		return nil, err
	}
	call.Forget()
	defer wire.CloseAll(call.Files)
	if len(call.Files) != 1 {
		return nil, errors.New("out of file descriptors")
	}
	return net.FileConn(call.Files[0])
}
