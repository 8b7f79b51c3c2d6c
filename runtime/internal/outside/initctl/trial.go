package initctl

import (
	"errors"
	"fmt"
	"os"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Trial is an init that waits for its set-up, in the best namespaces that this host let it use.
type Trial struct {
	Process    *Process
	Namespaces wire.Namespaces
	// Kernel is what the host turned out to allow.
	Kernel policy.Host
	Err    error
}

// Wanted is the namespaces that are tried first.
func Wanted(sharedNetwork bool) wire.Namespaces {
	if sharedNetwork {
		return wire.AllNamespaces &^ wire.NetworkNamespace
	}
	return wire.AllNamespaces
}

// Try finds out what the host allows by doing it.
func Try(binary string, kernel policy.Host, sharedNetwork bool, stdio [3]*os.File) Trial {
	namespaces := Wanted(sharedNetwork)
	for {
		process, hello, err := greet(binary, namespaces, stdio)
		switch {
		case err != nil:
			return Trial{Err: err}
		case hello.Failure == "":
			return Trial{Process: process, Namespaces: namespaces, Kernel: kernel}
		case namespaces == 0:
			return Trial{Err: fmt.Errorf("cannot start %s: %s", binary, hello.Failure)}
		case hello.ProcOnly:
			// Programs expect /proc to show their own ids, so the pid namespace goes with it.
			namespaces, kernel.PIDNamespace = namespaces&^wire.PIDNamespace, false
		default:
			namespaces, kernel = 0, host.WithoutNamespaces(kernel, hello.Failure)
		}
	}
}

func greet(binary string, namespaces wire.Namespaces, stdio [3]*os.File) (*Process, wire.Hello, error) {
	process, err := Start(binary, namespaces, stdio)
	if err != nil {
		return nil, wire.Hello{Failure: err.Error()}, nil
	}
	message, _, err := process.Receive()
	switch {
	case errors.Is(err, wire.ErrVersion):
		err = fmt.Errorf("cannot use %s: %w", binary, err)
	case err != nil || message.Hello == nil:
		err = errors.Join(fmt.Errorf("%s did not start as a sandbox's init; is it paddock?", binary), err)
	case message.Hello.Failure == "":
		return process, *message.Hello, nil
	}
	Trial{Process: process}.Abandon()
	if err != nil {
		return nil, wire.Hello{}, err
	}
	return nil, *message.Hello, nil
}

// Abandon ends an init that will not be used.
func (t Trial) Abandon() {
	if t.Process != nil {
		t.Process.Kill()
		t.Process.Wait()
	}
}

// TryInContainer starts init with no namespaces of its own. When the caller is
// pid 1 its end ends the tree, and no keeper is needed.
func TryInContainer(binary string, stdio [3]*os.File) Trial {
	process, err := start(binary, 0, stdio, os.Getpid() != 1)
	if err != nil {
		return Trial{Err: fmt.Errorf("cannot start paddock's init in the container: %w", err)}
	}
	if message, _, err := process.Receive(); err != nil || message.Hello == nil || message.Hello.Failure != "" {
		return Trial{Err: errors.New("paddock's init ended as it started; check the container's seccomp profile and limits")}
	}
	return Trial{Process: process}
}
