//go:build integration

package restricted

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	acts["connect"] = onSocket(unix.SOCK_STREAM, 0, unix.Connect)
	acts["mptcp"] = onSocket(unix.SOCK_STREAM, unix.IPPROTO_MPTCP, unix.Connect)
	acts["sendto"] = onSocket(unix.SOCK_DGRAM, 0, func(fd int, to unix.Sockaddr) error { return unix.Sendto(fd, []byte("x"), 0, to) })
	acts["sendmsg"] = onSocket(unix.SOCK_DGRAM, 0, func(fd int, to unix.Sockaddr) error { return unix.Sendmsg(fd, []byte("x"), nil, to, 0) })
	acts["fastopen"] = onSocket(unix.SOCK_STREAM, 0, func(fd int, to unix.Sockaddr) error {
		return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, to)
	})
	acts["pair-sendto"] = pairSendto
	acts["serve"] = serve
	acts["datagrams"] = datagrams
	acts["listen-unbound"] = listenUnbound
	acts["join-port"] = onSocket(unix.SOCK_STREAM, 0, func(fd int, at unix.Sockaddr) error {
		return errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1), unix.Bind(fd, at), unix.Listen(fd, 1))
	})
	acts["pass-descriptor"] = passDescriptor
	acts["reuse-probed-port"] = reuseProbedPort
	acts["retry"] = retry
	acts["block"] = block
	acts["close-listener"] = closeListener
	acts["interfaces"] = func([]string) error { _, err := net.InterfaceByName("lo"); return err }
	acts["crowd"] = crowd
	acts["flip"] = flip
	acts["hold"] = hold
}

// address reads IP:PORT, or else the name of a Unix socket.
func address(text string) (domain int, sa unix.Sockaddr) {
	to, err := netip.ParseAddrPort(text)
	switch {
	case err != nil:
		return unix.AF_UNIX, &unix.SockaddrUnix{Name: text}
	case to.Addr().Is4():
		return unix.AF_INET, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	default:
		return unix.AF_INET6, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	}
}

func onSocket(style, protocol int, use func(int, unix.Sockaddr) error) func([]string) error {
	return func(args []string) error {
		domain, sa := address(args[0])
		fd, err := unix.Socket(domain, style, protocol)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return use(fd, sa)
	}
}

// pairSendto shows that half of a datagram pair still sends wherever it is told.
func pairSendto(args []string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_RAW, 0)
	if err != nil {
		return err
	}
	if err := unix.Sendto(pair[0], []byte("x"), 0, &unix.SockaddrUnix{Name: args[0]}); err != nil {
		return err
	}
	if n, _, _ := unix.Recvfrom(pair[1], make([]byte, 1), unix.MSG_DONTWAIT); n > 0 {
		return errors.New("it went to the peer")
	}
	return nil
}

// serve takes a network and an address, listens there and talks to itself.
func serve(args []string) error {
	at := os.ExpandEnv(args[1])
	server, err := net.Listen(args[0], at)
	if err != nil {
		return err
	}
	defer server.Close()
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, "hello") // the client checks
			conn.Close()
		}
	}()
	names := []string{server.Addr().String()}
	if args[0] == "unix" {
		names = append(names, at)
	}
	for _, name := range names {
		conn, err := net.Dial(args[0], name)
		if err != nil {
			return err
		}
		if got, err := io.ReadAll(conn); string(got) != "hello" {
			return fmt.Errorf("read %q: %w", got, err)
		}
		conn.Close()
	}
	return nil
}

// datagrams takes a network and an address, binds there, and sends to itself by name and over a connection.
func datagrams(args []string) error {
	server, err := net.ListenPacket(args[0], args[1])
	if err != nil {
		return err
	}
	defer os.Remove(args[1])
	defer server.Close()
	client, err := net.Dial(args[0], server.LocalAddr().String())
	if err != nil {
		return err
	}
	defer client.Close()
	_, connected := client.Write([]byte("x"))
	_, named := server.WriteTo([]byte("x"), server.LocalAddr())
	err = errors.Join(connected, named, server.SetDeadline(time.Now().Add(time.Minute)))
	for i := 0; i < 2 && err == nil; i++ {
		_, _, err = server.ReadFrom(make([]byte, 1))
	}
	return err
}

func tcpSocket() int {
	fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0) // its first use fails
	return fd
}

func loopback(port int) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

func portOf(fd int) int {
	name, _ := unix.Getsockname(fd)
	if name, ok := name.(*unix.SockaddrInet4); ok {
		return name.Port
	}
	return 0
}

func listenUnbound([]string) error {
	server := tcpSocket()
	return errors.Join(unix.Listen(server, 1), unix.Listen(server, 5), unix.Connect(tcpSocket(), loopback(portOf(server))))
}

func passDescriptor([]string) error {
	for _, style := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM, unix.SOCK_SEQPACKET} {
		pair, err := unix.Socketpair(unix.AF_UNIX, style|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		if err := unix.Sendmsg(pair[0], []byte("x"), unix.UnixRights(1), nil, 0); err != nil {
			return err
		}
		if _, control, _, _, err := unix.Recvmsg(pair[1], make([]byte, 1), make([]byte, 64), 0); control == 0 {
			return fmt.Errorf("no descriptor came: %w", err)
		}
		if flags, _ := unix.FcntlInt(uintptr(pair[1]), unix.F_GETFD, 0); flags != unix.FD_CLOEXEC {
			return errors.New("close-on-exec was lost")
		}
	}
	return nil
}

func freePort() (int, error) {
	probe := tcpSocket()
	defer unix.Close(probe)
	err := unix.Bind(probe, loopback(0))
	return portOf(probe), err
}

func reuseProbedPort([]string) error {
	port, err := freePort()
	server := tcpSocket()
	return errors.Join(err, unix.Bind(server, loopback(port)), unix.Listen(server, 1))
}

// retry waits for a server with one socket, as start-up scripts do.
func retry([]string) error {
	client, server := tcpSocket(), tcpSocket()
	err := unix.Bind(server, loopback(0))
	to := loopback(portOf(server))
	return errors.Join(err,
		fails(unix.Connect(client, to), unix.ECONNREFUSED),
		unix.Listen(server, 1),
		unix.Connect(client, to),
		fails(unix.Connect(client, to), unix.EISCONN),
		fails(unix.Connect(1, to), unix.ENOTSOCK),
		fails(unix.Connect(999, to), unix.EBADF))
}

// block fills a backlog. The next connect must wait for an accept, and hold up no other call.
func block([]string) error {
	at := &unix.SockaddrUnix{Name: "@backlog"}
	open := func(flags int) int { fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|flags, 0); return fd }
	server := open(0)
	if err := errors.Join(unix.Bind(server, at), unix.Listen(server, 0), unix.Connect(open(0), at),
		fails(unix.Connect(open(unix.SOCK_NONBLOCK), at), unix.EAGAIN)); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- unix.Connect(open(0), at) }()
	select {
	case err := <-done:
		return fmt.Errorf("connect did not wait: %s", outcome(err))
	case <-time.After(100 * time.Millisecond):
	}
	if err := listenUnbound(nil); err != nil {
		return err
	}
	_, _, err := unix.Accept(server)
	return errors.Join(err, <-done)
}

func closeListener([]string) error {
	server := tcpSocket()
	err := errors.Join(unix.Bind(server, loopback(0)), unix.Listen(server, 1))
	to := loopback(portOf(server))
	return errors.Join(err, unix.Close(server), fails(unix.Connect(tcpSocket(), to), unix.ECONNREFUSED))
}

// crowd opens more sockets than init keeps handles to, before using the first ones.
func crowd([]string) error {
	server, client := tcpSocket(), tcpSocket()
	err := unix.Bind(server, loopback(0))
	to := loopback(portOf(server))
	for range 600 {
		unix.Close(tcpSocket())
	}
	return errors.Join(err, unix.Listen(server, 1), unix.Connect(client, to))
}

// flip connects while another thread switches the port in memory between its
// own listener and the given one. It succeeds if it ever reaches the latter.
func flip(args []string) error {
	server, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer server.Close()
	word := func(port int) uint32 { return unix.AF_INET | uint32(port>>8)<<16 | uint32(port&0xff)<<24 }
	own, target := server.Addr().(*net.TCPAddr).Port, number(args[0])
	if own == target {
		return flip(args) // another network namespace can hand out the same port
	}
	raw := &[4]uint32{word(own), 0x0100007f}
	var stop atomic.Bool
	var flipper sync.WaitGroup
	defer flipper.Wait()
	defer stop.Store(true)
	flipper.Go(func() {
		for !stop.Load() {
			atomic.StoreUint32(&raw[0], atomic.LoadUint32(&raw[0])^word(own)^word(target))
		}
	})
	connected := 0
	for range 80 {
		time.Sleep(200 * time.Microsecond) // on one core, the flipper's turn
		fd := tcpSocket()
		if errnoOf(unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(raw)), 16)) == nil {
			connected++
		}
		peer, _ := unix.Getpeername(fd)
		unix.Close(fd)
		if peer, ok := peer.(*unix.SockaddrInet4); ok && peer.Port == target {
			return nil
		}
	}
	return fmt.Errorf("reached its own listener only (%v)", connected > 0)
}

// hold listens on every address in three ways, writes the ports to a file and waits for stdin to end.
func hold(args []string) error {
	var ports []string
	for _, network := range []string{"tcp", "tcp4"} {
		server, err := net.Listen(network, ":0")
		if err != nil {
			return err
		}
		defer server.Close()
		ports = append(ports, fmt.Sprint(server.Addr().(*net.TCPAddr).Port))
	}
	unbound := tcpSocket()
	if err := unix.Listen(unbound, 8); err != nil {
		return err
	}
	_ = unix.BindToDevice(unbound, "") // must not lift the restriction
	ports = append(ports, fmt.Sprint(portOf(unbound)))
	if err := errors.Join(os.WriteFile("ports.tmp", []byte(strings.Join(ports, " ")), 0o644), os.Rename("ports.tmp", args[0])); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
