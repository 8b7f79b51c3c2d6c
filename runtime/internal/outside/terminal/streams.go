// Package terminal connects a command to the caller's streams, terminal and job control.
package terminal

import (
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// drainWait bounds the wait for a pipe whose far end was passed to a process outside the sandbox.
const drainWait = 5 * time.Second

// Streams turns readers and writers into the files that a process needs.
type Streams struct {
	Files   [3]*os.File
	opened  []*os.File
	outputs []*os.File
	copying sync.WaitGroup
	closing atomic.Bool
}

// Open starts the copying. A nil reader or writer is /dev/null.
func Open(stdin io.Reader, stdout, stderr io.Writer) (*Streams, error) {
	s := new(Streams)
	var err error
	if s.Files[0], err = s.input(stdin); err == nil {
		s.Files[1], err = s.output(stdout)
	}
	if err == nil && sameWriter(stdout, stderr) {
		s.Files[2] = s.Files[1]
	} else if err == nil {
		s.Files[2], err = s.output(stderr)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// sameWriter matters because two goroutines must not share a buffer.
func sameWriter(a, b io.Writer) bool { return reflect.ValueOf(a).Comparable() && a == b }

// blocking undoes the O_NONBLOCK that Go gives its own pipes, and that programs do not expect.
func blocking(file *os.File) *os.File {
	file.Fd()
	return file
}

func (s *Streams) null() (*os.File, error) {
	file, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err == nil {
		s.opened = append(s.opened, file)
	}
	return file, err
}

func (s *Streams) input(source io.Reader) (*os.File, error) {
	if file, ok := source.(*os.File); ok {
		return blocking(file), nil
	}
	if source == nil {
		return s.null()
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.opened = append(s.opened, blocking(theirs), ours)
	go func() {
		// The command need not read it all.
		_, _ = io.Copy(ours, source)
		ours.Close()
	}()
	return theirs, nil
}

func (s *Streams) output(sink io.Writer) (*os.File, error) {
	if file, ok := sink.(*os.File); ok {
		return blocking(file), nil
	}
	if sink == nil {
		return s.null()
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.opened, s.outputs = append(s.opened, blocking(theirs)), append(s.outputs, ours)
	s.copying.Go(func() {
		// If the sink fails, the command sees a closed pipe.
		_, _ = io.Copy(sink, patientReader{ours, s})
		ours.Close()
	})
	return theirs, nil
}

// Close returns once all output has reached its writer.
func (s *Streams) Close() {
	wire.CloseAll(s.opened)
	s.closing.Store(true)
	for _, pipe := range s.outputs {
		_ = pipe.SetReadDeadline(time.Now().Add(drainWait))
	}
	s.copying.Wait()
}

// patientReader renews the closing deadline at each read, so that a slow sink loses nothing.
type patientReader struct {
	pipe    *os.File
	streams *Streams
}

func (r patientReader) Read(buffer []byte) (int, error) {
	if r.streams.closing.Load() {
		_ = r.pipe.SetReadDeadline(time.Now().Add(drainWait))
	}
	return r.pipe.Read(buffer)
}

// Name is the host's name for the first stream that is a terminal, or "".
func (s *Streams) Name() string {
	for _, file := range s.Files {
		if fd := wire.Descriptor(file); term.IsTerminal(fd) {
			if name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); strings.HasPrefix(name, "/dev/") {
				return name
			}
		}
	}
	return ""
}
