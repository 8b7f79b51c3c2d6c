// Package stdio connects a container's process to the runtime's caller.
package stdio

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/opencontainers/runc/libcontainer"
)

// Streams is the runtime's side of a process's input and output.
type Streams interface {
	// Started is called once the process exists.
	Started() error
	// Resize copies the size of the caller's terminal to the process's.
	Resize()
	// Close waits for the remaining output and gives the caller's terminal back.
	Close()
}

// Options say how a process is to be connected.
type Options struct {
	Terminal      bool
	Detached      bool   // the runtime exits while the process runs
	ConsoleSocket string // where a detached process's terminal is sent
	UID, GID      int    // the container's root, as the host sees it
}

// Check refuses the combinations that would leave a terminal with no owner.
func (o Options) Check() error {
	wanted := o.Terminal && o.Detached
	if wanted && o.ConsoleSocket == "" {
		return errors.New("a detached process with a terminal needs --console-socket; or set process.terminal to false")
	}
	if !wanted && o.ConsoleSocket != "" {
		return errors.New("--console-socket is only for a detached process with a terminal")
	}
	return nil
}

// Connect sets the streams of a process that has not started.
func Connect(p *libcontainer.Process, o Options) (Streams, error) {
	switch {
	case o.Terminal && o.Detached:
		return sendTerminal(p, o.ConsoleSocket)
	case o.Terminal:
		return relayTerminal(p)
	case o.Detached:
		p.Stdin, p.Stdout, p.Stderr = os.Stdin, os.Stdout, os.Stderr
		return handedOver{}, nil
	}
	ends, err := p.InitializeIO(o.UID, o.GID)
	return &pipes{process: p, ends: ends}, err
}

// handedOver are streams in which the runtime has no further part.
type handedOver struct{}

func (handedOver) Started() error { return nil }
func (handedOver) Resize()        {}
func (handedOver) Close()         {}

// pipes keep the caller's own descriptors out of the container.
type pipes struct {
	process *libcontainer.Process
	ends    *libcontainer.IO
	output  sync.WaitGroup
}

func (s *pipes) Started() error {
	for _, end := range []io.Closer{s.process.Stdin.(*os.File), s.process.Stdout.(*os.File), s.process.Stderr.(*os.File)} {
		end.Close()
	}
	go func() {
		_, _ = io.Copy(s.ends.Stdin, os.Stdin) // the process need not read it all
		s.ends.Stdin.Close()
	}()
	s.output.Go(func() { drain(os.Stdout, s.ends.Stdout) })
	s.output.Go(func() { drain(os.Stderr, s.ends.Stderr) })
	return nil
}

// drain closes from when either side ends, so a writer learns that its reader has gone.
func drain(to io.Writer, from io.ReadCloser) {
	_, _ = io.Copy(to, from)
	from.Close()
}

func (s *pipes) Resize() {}
func (s *pipes) Close()  { s.output.Wait() }
