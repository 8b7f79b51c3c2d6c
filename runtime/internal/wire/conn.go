// Package wire is how paddock's processes talk: typed messages, with descriptors,
// over a Unix stream socket. The command never holds one of these sockets.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// A header is the version and the size of what follows.
	headerSize = 8
	maxFrame   = 256 << 20
	// MaxFiles is the kernel's limit for one message.
	MaxFiles = 253
)

// Conn is one end. Send is safe for concurrent use; Receive is for one reader.
type Conn struct {
	socket  *net.UnixConn
	sending sync.Mutex
}

// ErrVersion means that the peer is another release of paddock.
var ErrVersion = errors.New("it is another release of paddock; install matching versions")

// New speaks the protocol on a socket.
func New(socket *net.UnixConn) *Conn { return &Conn{socket: socket} }

// Pair returns a connection and the file of its other end, for a child process.
func Pair() (*Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "wire")
	ours, err := FromFile(os.NewFile(uintptr(fds[0]), "wire"))
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// FromFile speaks the protocol on a socket's file, which it closes.
func FromFile(file *os.File) (*Conn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, errors.New("not a Unix socket")
	}
	return New(socket), nil
}

// Close closes the socket.
func (c *Conn) Close() error { return c.socket.Close() }

// Send sends a message and copies of the files.
func (c *Conn) Send(message Message, files ...*os.File) error {
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = Descriptor(file)
		}
		rights = unix.UnixRights(fds...)
	}
	frame := encode(make([]byte, headerSize, 512), reflect.ValueOf(message))
	binary.BigEndian.PutUint32(frame, version())
	binary.BigEndian.PutUint32(frame[4:], uint32(len(frame)-headerSize))
	c.sending.Lock()
	defer c.sending.Unlock()
	n, _, err := c.socket.WriteMsgUnix(frame, rights, nil)
	if err == nil && n < len(frame) {
		_, err = c.socket.Write(frame[n:])
	}
	return err
}

// Descriptor is file.Fd without the side effect of making a shared stream blocking.
func Descriptor(file *os.File) int {
	fd := -1
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(raw uintptr) { fd = int(raw) })
	}
	return fd
}

// Receive returns the next message and the files that came with it.
func (c *Conn) Receive() (Message, []*os.File, error) {
	var header [headerSize]byte
	control := make([]byte, unix.CmsgSpace(4*MaxFiles))
	n, controlSize, _, _, err := c.socket.ReadMsgUnix(header[:], control)
	if err != nil {
		return Message{}, nil, err
	}
	files := ParseRights(control[:controlSize])
	message, err := c.readFrame(header, n)
	if err != nil {
		CloseAll(files)
		return Message{}, nil, err
	}
	return message, files, nil
}

func (c *Conn) readFrame(header [headerSize]byte, have int) (Message, error) {
	if _, err := io.ReadFull(c.socket, header[have:]); err != nil {
		return Message{}, err
	}
	if binary.BigEndian.Uint32(header[:]) != version() {
		return Message{}, ErrVersion
	}
	size := binary.BigEndian.Uint32(header[4:])
	if size > maxFrame {
		return Message{}, fmt.Errorf("a message of %d bytes is past the limit of %d", size, maxFrame)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.socket, frame); err != nil {
		return Message{}, err
	}
	return decode(frame)
}

// ParseRights returns the files in a control message.
func ParseRights(control []byte) []*os.File {
	var files []*os.File
	messages, _ := unix.ParseSocketControlMessage(control)
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return files
}

// CloseAll closes the files.
func CloseAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
