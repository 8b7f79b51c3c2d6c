package broker

import (
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// writer is the process that makes a change. It can choose all of this but its id, so the launcher
// uses it only to refuse more and to explain.
type writer struct {
	wire.Writer
	program string
}

func (r *request) writer() *writer {
	if r.hearing.writer == nil {
		pid, _ := r.call.Tgid() // a caller that has gone is nobody
		r.hearing.writer = &writer{
			Writer:  wire.Writer{PID: pid, Args: argumentsOf(pid), ParentArgs: argumentsOf(r.call.Parent())},
			program: r.call.Program(),
		}
	}
	return r.hearing.writer
}

func argumentsOf(pid int) []string {
	const most = 4096
	file, err := os.Open("/proc/" + strconv.Itoa(pid) + "/cmdline")
	if err != nil {
		return nil
	}
	defer file.Close()
	line, _ := io.ReadAll(io.LimitReader(file, most))
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

func (r *request) program() string {
	if who := r.hearing.writer; who != nil {
		return who.program
	}
	return r.call.Program()
}
