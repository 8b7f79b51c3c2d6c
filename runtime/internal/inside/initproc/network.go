package initproc

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const dialTimeout = 5 * time.Second

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// listen opens sockets in this network namespace for the launcher to accept on,
// so no traffic passes through init.
func listen(setup *wire.Setup) ([]*os.File, error) {
	var files []*os.File
	if setup.Resolver {
		file, err := listenOn(wire.ResolverAddress, unix.SOCK_DGRAM)
		if err != nil {
			return nil, fmt.Errorf("opening the DNS port inside: %w", err)
		}
		files = append(files, file)
	}
	for _, address := range setup.Listen {
		file, err := listenOn(address, unix.SOCK_STREAM)
		// "localhost" stands for both families, and a kernel may have IPv6 off.
		if errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL) {
			continue
		}
		if err != nil {
			wire.CloseAll(files)
			return nil, fmt.Errorf("listening on %s inside: %w", address, err)
		}
		files = append(files, file)
	}
	return files, nil
}

func listenOn(address string, style int) (*os.File, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	var name unix.Sockaddr = &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
	family := unix.AF_INET6
	if at.Addr().Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	fd, err := unix.Socket(family, style|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Bind(fd, name); err == nil && style == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), address), nil
}

// dial connects to a server inside, which may listen on either family.
func dial(port int) (*os.File, error) {
	var failure error
	for _, address := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(address, uint16(port)).String(), dialTimeout)
		if err == nil {
			defer conn.Close()
			return conn.(*net.TCPConn).File()
		}
		failure = errors.Join(failure, err)
	}
	return nil, failure
}
