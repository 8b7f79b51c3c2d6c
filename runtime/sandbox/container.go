package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/container"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/control"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// contained is what sets apart a sandbox whose launcher is a container's first process.
type contained struct {
	*container.Process
	*container.Request
}

func init() { dispatchContainer() }

// dispatchContainer never returns if paddock-oci started this process.
func dispatchContainer() {
	if len(os.Args) != 3 || os.Args[0] != container.Program {
		return
	}
	run := runContainer
	if os.Args[1] == container.ExecVerb {
		run = joinContainer
	} else if os.Args[1] != container.StartVerb {
		return
	}
	process, err := container.Adopt(os.Args[1], os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, "paddock:", err)
		os.Exit(wire.ExitRefused)
	}
	os.Exit(run(process))
}

// runContainer builds the sandbox during the engine's create, and runs the command after its start.
func runContainer(process *container.Process) int {
	s := &Sandbox{done: make(chan struct{})}
	err := s.buildInContainer(process)
	<-process.Catching
	if answerEngine(process, err) != nil || err != nil {
		return wire.ExitRefused
	}
	started := make(chan error, 1)
	go func() {
		_, err := process.Gate.Read(make([]byte, 1))
		started <- err
	}()
	for waiting := true; waiting; {
		select {
		case err = <-started:
			waiting = false
		case received := <-process.Signals:
			// One that is sent straight after start can overtake the gate's byte.
			if number := received.(syscall.Signal); gateIsOpen(started) {
				process.Signals <- number
				waiting = false
			} else if number == syscall.SIGTERM || number == syscall.SIGINT {
				return 128 + int(number)
			}
		case <-s.client.Ended():
			waiting = false
		}
	}
	if err != nil {
		s.say("waiting for the container's start: %v", err)
		return wire.ExitRefused
	}
	return s.runInContainer()
}

func gateIsOpen(started <-chan error) bool {
	select {
	case err := <-started:
		return err == nil
	case <-time.After(100 * time.Millisecond):
		return false
	}
}

func answerEngine(process *container.Process, err error) error {
	defer process.Channel.Close()
	return container.Answer(process.Channel, err)
}

func explainUnrunnable(program string, err error) error {
	if refusal, ok := errors.AsType[*initctl.Refusal](err); ok && refusal.Code == wire.ExitNotFound {
		// Engines pick their exit status by these words.
		return fmt.Errorf("exec: %q: executable file not found in $PATH", program)
	}
	return err
}

func (s *Sandbox) buildInContainer(process *container.Process) (err error) {
	s.started, s.streams = time.Now(), &streams{files: [3]*os.File(process.Files)}
	// On failure nothing is undone: the engine destroys the container.
	greeted := make(chan trial, 1)
	go func() { greeted <- startContainerInit(s.streams.files) }()
	request, err := container.ReadRequest(process.Channel)
	if err != nil {
		return err
	}
	kernel, err := container.Kernel(host.Kernel())
	if err != nil {
		return err
	}
	if s.draft, err = draftContainer(&contained{process, request}, kernel); err != nil {
		return err
	}
	if err := s.plan.Refusal(); err != nil {
		return err
	}
	if err := s.claim(); err != nil {
		return err
	}
	if err := s.makeTemp(); err != nil {
		return err
	}
	network, err := s.prepareNetwork()
	if err != nil {
		return err
	}
	if _, err := s.prepareCommand(network.env); err != nil {
		return err
	}
	if err := s.instruct(0, nil); err != nil {
		return err
	}
	if s.init = <-greeted; s.init.err != nil {
		return s.init.err
	}
	if err := s.build(context.Background(), network, nil); err != nil {
		return err
	}
	lookUp := s.containerSpawn(s.argv, s.commandEnv, s.dir)
	lookUp.FindOnly = true
	call, err := s.client.Ask(context.Background(), wire.Message{Spawn: lookUp})
	if err == nil {
		call.Forget()
	}
	return explainUnrunnable(s.argv[0], err)
}

func startContainerInit(stdio [3]*os.File) trial {
	process, err := initctl.StartInContainer(container.Program, stdio)
	if err != nil {
		return trial{err: fmt.Errorf("cannot start paddock's init in the container: %w", err)}
	}
	if message, _, err := process.Receive(); err != nil || message.Hello == nil || message.Hello.Failure != "" {
		return trial{err: errors.New("paddock's init ended as it started; check the container's seccomp profile and limits")}
	}
	return trial{process: process}
}

func (s *Sandbox) containerSpawn(argv, env []string, dir string) *wire.Spawn {
	return &wire.Spawn{Program: argv[0], Argv: argv, Env: env, Dir: dir, Session: true}
}

func (s *Sandbox) runInContainer() int {
	// The usual opening line names the project.
	if s.cfg.Quiet = s.project.Root == noProject; s.cfg.Quiet {
		s.say("sandbox on (posture %s); the working folder is /, so there is no project to write", s.plan.Posture)
	}
	s.warnings = append(s.warnings, s.contained.Notices...)
	s.announce()
	s.cfg.Quiet = false
	spawn := s.containerSpawn(s.argv, s.commandEnv, s.dir)
	spawn.Controlling = s.contained.Terminal
	var err error
	if s.main, err = s.client.Ask(context.Background(), wire.Message{ID: wire.MainID, Spawn: spawn}, s.contained.Files...); err != nil {
		s.say("%v", err)
		if refusal, ok := errors.AsType[*initctl.Refusal](err); ok {
			return refusal.Code
		}
		return wire.ExitRefused
	}
	wire.CloseAll(s.contained.Files[3:])
	go func() {
		for received := range s.contained.Signals {
			_ = s.Signal(received.(syscall.Signal))
		}
	}()
	s.oversee(context.Background())
	return s.report.ExitCode
}

// serveHost answers on the socket that paddock-oci made on the host, and on no other.
func (s *Sandbox) serveHost() error {
	listener, err := control.Adopt(s.contained.Endpoint)
	if err == nil {
		s.onRelease(control.Serve(listener, lazily(s.ownerRoutes)).Close)
	}
	return err
}

// errNoProposals is the answer to propose, whose store would end with the container.
var errNoProposals = errors.New("nobody can review a proposal from inside a container; write the new content to an unprotected file, and say where it is")
