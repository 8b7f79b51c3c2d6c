package sandbox

import (
	"errors"
	"fmt"
	"os"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// trial is an init that waits for its set-up, in the best namespaces that this host let it use.
type trial struct {
	process    *initctl.Process
	namespaces wire.Namespaces
	kernel     policy.Host
	err        error
}

func wantedNamespaces(sharedNetwork bool) wire.Namespaces {
	if sharedNetwork {
		return wire.AllNamespaces &^ wire.NetworkNamespace
	}
	return wire.AllNamespaces
}

// tryNamespaces finds out what the host allows by doing it.
func tryNamespaces(binary string, kernel policy.Host, sharedNetwork bool, stdio [3]*os.File) trial {
	namespaces := wantedNamespaces(sharedNetwork)
	for {
		process, hello, err := greet(binary, namespaces, stdio)
		switch {
		case err != nil:
			return trial{err: err}
		case hello.Failure == "":
			return trial{process: process, namespaces: namespaces, kernel: kernel}
		case namespaces == 0:
			return trial{err: fmt.Errorf("cannot start %s: %s", binary, hello.Failure)}
		case hello.ProcOnly:
			// Programs expect /proc to show their own ids, so the pid namespace goes with it.
			namespaces, kernel.PIDNamespace = namespaces&^wire.PIDNamespace, false
		default:
			namespaces, kernel = 0, host.WithoutNamespaces(kernel, hello.Failure)
		}
	}
}

func greet(binary string, namespaces wire.Namespaces, stdio [3]*os.File) (*initctl.Process, wire.Hello, error) {
	process, err := initctl.Start(binary, namespaces, stdio)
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
	trial{process: process}.abandon()
	if err != nil {
		return nil, wire.Hello{}, err
	}
	return nil, *message.Hello, nil
}

func (t trial) abandon() {
	if t.process != nil {
		t.process.Kill()
		t.process.Wait()
	}
}

// settle compiles the plan while init starts, and again if the host turns out to refuse
// namespaces. meanwhile gets the first draft, for work that does not depend on them.
func (in *intent) settle(kernel policy.Host, stdio [3]*os.File, meanwhile func(*draft) error) (*draft, trial, error) {
	outcome := make(chan trial, 1)
	go func() { outcome <- tryNamespaces(in.binary, kernel, in.loaded.Policy.Network.Shared, stdio) }()
	d, err := in.compile(kernel)
	if err == nil {
		err = meanwhile(d)
	}
	t := <-outcome
	if t.err != nil {
		return nil, t, t.err
	}
	if err == nil && t.kernel != kernel {
		d, err = in.compile(t.kernel)
	}
	if err != nil {
		t.abandon()
	}
	return d, t, err
}

// Plan returns what [Start] would enforce on this host. It tries the kernel's features, and runs no command.
// A plan that cannot be enforced is no error: its Refusal method says so.
func Plan(cfg Config) (*policy.Plan, error) {
	in, err := newIntent(cfg)
	if err != nil {
		return nil, err
	}
	streams, err := openStreams(Config{})
	if err != nil {
		return nil, err
	}
	defer streams.close()
	d, t, err := in.settle(host.Kernel(), streams.files, func(*draft) error { return nil })
	if err != nil {
		return nil, err
	}
	t.abandon()
	return d.plan, nil
}
