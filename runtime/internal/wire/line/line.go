// Package line is how a container's paddock processes call their steward on the host.
//
// The container has no path to the steward, only one inherited socket. Each call sends the end of
// a fresh socket pair over it and talks on that. So calls need no numbers, any process may make
// them, and each side learns at once when the other is gone.
package line

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Kind is what a call is for.
type Kind byte

// The kinds, in the order in which a run first uses them.
const (
	// Locate finds the container's volumes on the host. Its file is the container's stderr.
	Locate Kind = iota + 1
	// Begin gives the plan, and opens the journal and the gate.
	Begin
	// Started says that the command is about to run. It has no answer.
	Started
	// Record is one change to a file. Its files are the folders of the change's entries.
	Record
	// Judge asks whether content may land on protected paths.
	Judge
	// Forward is an HTTP request from inside the sandbox.
	Forward
	// End gives the outcome, and is answered with the exit status.
	End
)

const (
	maxFiles = 3
	maxBytes = 256 << 20
)

// Call is one conversation.
type Call struct {
	Kind Kind
	// Socket is for a call that does not speak JSON.
	Socket *os.File
	// Files came with the call, and are closed with it.
	Files   []*os.File
	decoder *json.Decoder
}

func newCall(kind Kind, socket *os.File, files []*os.File) *Call {
	return &Call{Kind: kind, Socket: socket, Files: files, decoder: json.NewDecoder(io.LimitReader(socket, maxBytes))}
}

// Dial begins a call, and gives the steward copies of the descriptors.
func Dial(line *os.File, kind Kind, fds ...int) (*Call, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[1])
	rights := unix.UnixRights(append([]int{pair[1]}, fds...)...)
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Sendmsg(wire.Descriptor(line), []byte{byte(kind)}, rights, nil, unix.MSG_NOSIGNAL)
	}
	if err != nil {
		unix.Close(pair[0])
		return nil, os.NewSyscallError("sendmsg", err)
	}
	return newCall(kind, os.NewFile(uintptr(pair[0]), "call"), nil), nil
}

// Accept waits for a call. It returns io.EOF once no process of the container holds the line.
func Accept(line *os.File) (*Call, error) {
	kind, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4*(1+maxFiles)))
	for {
		n, controlSize, _, _, err := unix.Recvmsg(wire.Descriptor(line), kind, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return nil, os.NewSyscallError("recvmsg", err)
		case n == 0:
			return nil, io.EOF
		}
		// With no descriptor to spare, the kernel drops the call, which its caller sees.
		if files := wire.ParseRights(control[:controlSize]); len(files) > 0 {
			return newCall(Kind(kind[0]), files[0], files[1:]), nil
		}
	}
}

// Close ends the call.
func (c *Call) Close() {
	c.Socket.Close()
	wire.CloseAll(c.Files)
}

// Send writes one value.
func Send[T any](c *Call, value T) error {
	data, err := pathjson.Marshal(value)
	if err == nil {
		// The newline lets the reader see that a number has ended.
		_, err = c.Socket.Write(append(data, '\n'))
	}
	return err
}

// Receive reads one value.
func Receive[T any](c *Call) (value T, err error) {
	var data json.RawMessage
	if err = c.decoder.Decode(&data); err == nil {
		err = pathjson.Unmarshal(data, &value)
	}
	return value, err
}

// ErrGone means that the steward gave no answer.
var ErrGone = errors.New("the container's steward on the host has ended")

type reply[T any] struct {
	Result T
	Error  string
}

// Ask makes a call of one question and one answer.
func Ask[Result, Question any](line *os.File, kind Kind, question Question, fds ...int) (Result, error) {
	var answer reply[Result]
	call, err := Dial(line, kind, fds...)
	if err == nil {
		defer call.Close()
		if err = Send(call, question); err == nil {
			answer, err = Receive[reply[Result]](call)
		}
	}
	switch {
	case err != nil:
		err = fmt.Errorf("%w (%w)", ErrGone, err)
	case answer.Error != "":
		err = errors.New(answer.Error)
	}
	return answer.Result, err
}

// Answer is the other side of Ask. It returns the failure of the call or of answer.
func Answer[Question, Result any](c *Call, answer func(Question) (Result, error)) error {
	question, err := Receive[Question](c)
	var r reply[Result]
	if err == nil {
		r.Result, err = answer(question)
	}
	if err != nil {
		r.Error = err.Error()
	}
	return errors.Join(err, Send(c, r))
}
