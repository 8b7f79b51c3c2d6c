package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/agent"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/denial"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/host"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/limits"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Start builds a sandbox, checks its fence and starts the command. An error means
// that nothing was run; a command that cannot be found is in the [Report], as status 127.
// When ctx ends the sandbox is stopped. Call [Sandbox.Wait] for the outcome.
func Start(ctx context.Context, cfg Config) (*Sandbox, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	in, err := newIntent(cfg)
	if err != nil {
		return nil, err
	}
	return in.start(ctx, host.Kernel())
}

func (in *intent) start(ctx context.Context, kernel policy.Host) (*Sandbox, error) {
	// What is known to be missing without starting init is refused without starting it.
	if !kernel.Broker || landlockABI(kernel) == 0 {
		d, err := in.compile(kernel)
		if err == nil {
			err = d.plan.Refusal()
		}
		if err != nil {
			return nil, err
		}
	}
	s := &Sandbox{started: time.Now(), done: make(chan struct{})}
	if err := s.launch(ctx, in, kernel); err != nil {
		if s.init.process != nil {
			s.init.abandon()
		}
		s.release()
		if s.streams != nil {
			s.streams.close()
		}
		return nil, err
	}
	go s.oversee(ctx)
	return s, nil
}

// launch does each step in turn. Every step leaves on the clean-up stack what undoes it.
func (s *Sandbox) launch(ctx context.Context, in *intent, kernel policy.Host) (err error) {
	if s.streams, err = openStreams(in.cfg); err != nil {
		return err
	}
	if s.shell = s.isInteractiveShell(in.cfg); s.shell {
		s.awaitTerminal()
	}
	// Before init starts: on cgroup v2 the launcher may have to move, and init must follow.
	if s.group, err = limits.Create(in.name, in.loaded.Policy.Limits, in.env); err != nil {
		return err
	}
	s.onRelease(s.group.Remove)
	d, started, err := in.settle(kernel, s.streams.files, s.begin)
	if err != nil {
		return err
	}
	s.draft, s.init = d, started
	if err := d.plan.Refusal(); err != nil {
		return err
	}
	if err := s.makeTemp(); err != nil {
		return err
	}
	network, err := s.prepareNetwork()
	if err != nil {
		return err
	}
	etc, err := s.prepareCommand(network.env)
	if err != nil {
		return err
	}
	if err := s.build(ctx, network, etc); err != nil {
		return err
	}
	s.announce()
	return s.startCommand(ctx)
}

// begin does what it can while init starts, with the plan for a host that allows namespaces.
func (s *Sandbox) begin(d *draft) error {
	s.draft = d
	if err := d.plan.Refusal(); err != nil {
		return err
	}
	if d.cfg.RelaySignals {
		s.catchSignals()
	}
	if err := s.claim(); err != nil {
		return err
	}
	// An agent's mounts depend on its projection, which depends on the namespaces.
	if d.agent != "" {
		return nil
	}
	return s.instruct(wantedNamespaces(d.plan.Network.Shared), nil)
}

// instruct writes init's instructions, unless this draft has them already.
func (s *Sandbox) instruct(namespaces wire.Namespaces, etc map[string]string) (err error) {
	if s.setup != nil {
		return nil
	}
	s.setup, s.setupNotices = s.describe(namespaces, etc)
	s.setup.Mounts = append(s.setup.Mounts, s.copySSHIncludes()...)
	s.setup.Terminal = s.streams.terminal()
	s.setup.Plan, err = s.plan.MarshalJSON()
	return err
}

// makeTemp makes the host folders that stand in for mounts.
func (s *Sandbox) makeTemp() error {
	if s.shm == "" {
		return nil
	}
	if err := makeFolders(s.tempRoot, s.layout.Temp.Host, s.shm); err != nil {
		return fmt.Errorf("cannot make the sandbox's temp folder: %w\n  Set TMPDIR to a folder that you can write", err)
	}
	return nil
}

func makeFolders(folders ...string) error {
	for _, folder := range folders {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// claim registers the sandbox and makes its folders.
func (s *Sandbox) claim() error {
	use, err := s.project.Use()
	if err != nil {
		return fmt.Errorf("cannot keep this project's state: %w\n  Set XDG_STATE_HOME to a folder that you can write", err)
	}
	s.use = use
	s.onRelease(use.Close)
	entry, err := s.dirs.Claim(state.Record{
		Name: s.name, PID: os.Getpid(), Project: s.project.Root, Role: s.plan.Role, Program: strings.Join(s.cfg.Command[:min(len(s.cfg.Command), 1)], ""),
		Started: s.started, Temp: s.tempRoot,
	})
	if err != nil {
		return err
	}
	s.onRelease(entry.Release)
	if err := makeFolders(s.layout.Run.Host, filepath.Join(s.layout.Run.Host, "bin")); err != nil {
		return err
	}
	s.log = denial.Open(s.project.Logs(), s.name)
	s.onRelease(s.log.Close)
	if err := os.Symlink(s.binary, filepath.Join(s.layout.Run.Host, "bin", "paddock")); err != nil {
		return err
	}
	return s.listenInside()
}

// prepareCommand settles the command line and environment, and returns the agent's managed config.
func (s *Sandbox) prepareCommand(proxyEnv []string) (etc map[string]string, err error) {
	s.argv, s.commandEnv = s.cfg.Command, s.environment().With(proxyEnv...)
	if s.agent != "" {
		setup, err := agent.Prepare(agent.Request{Launch: s.agentLaunch(), Plan: s.plan, ProxyEnv: proxyEnv, Paddock: s.paddockInside()})
		if err != nil {
			return nil, err
		}
		s.onRelease(setup.Close)
		s.argv, s.commandEnv, etc = setup.Argv, s.commandEnv.With(setup.Env...), setup.Etc
		s.warnings = append(s.warnings, setup.Notices...)
	}
	s.argv, s.commandEnv = s.proxy.Scrub(s.argv), s.proxy.Scrub(s.commandEnv)
	return etc, nil
}

// build has init raise the fence, and does the launcher's own share meanwhile.
func (s *Sandbox) build(ctx context.Context, network networkSetup, etc map[string]string) (err error) {
	if err := s.instruct(s.init.namespaces, etc); err != nil {
		return err
	}
	setup := s.setup
	s.warnings = slices.Concat(s.warnings, s.notices(), s.setupNotices)
	network.addTo(setup)
	s.withholdKeys(setup)
	lock, err := os.OpenFile(filepath.Join(s.dirs.Runtime, "broker.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()

	furnished := make(chan error, 1)
	go func() { furnished <- s.furnish(setup.Plan) }()
	s.client = initctl.NewClient(s.init.process.Conn, s.record)
	call, err := s.client.Ask(ctx, wire.Message{Setup: setup}, append([]*os.File{lock}, s.group.Files()...)...)
	if err != nil {
		err = fmt.Errorf("refusing to start: %w", err)
	} else {
		call.Forget()
		defer wire.CloseAll(call.Files)
	}
	if err = errors.Join(err, <-furnished); err != nil {
		return err
	}
	if err := s.serveNetwork(network, call.Files); err != nil {
		return err
	}
	return s.serveEndpoints()
}

// furnish prepares what the command needs and init does not.
func (s *Sandbox) furnish(planJSON []byte) (err error) {
	if err := os.WriteFile(filepath.Join(s.layout.Run.Host, planFile), planJSON, 0o400); err != nil {
		return err
	}
	// A container keeps its own HOME, and the gate would have to run the image's git unconfined.
	if s.contained != nil {
		return nil
	}
	if err := s.tools.Prepare(s.layout.Home.Host); err != nil {
		s.warnings = append(s.warnings, "some of your tools' settings are missing inside: "+printable.Text(err.Error()))
	}
	s.linkHome()
	s.watch, err = gate.Begin(s.plan, s.repo, gate.Options{StateDir: s.project.Dir, Env: s.env, Planted: s.planted()})
	return err
}

// announce says that the sandbox is on, and what it lacks.
func (s *Sandbox) announce() {
	if !s.cfg.Quiet {
		access := "read-only"
		if s.plan.Check(policy.Write, s.plan.Project).Permits() {
			access = "writable"
		} else if projectWritable(s.plan) {
			access = "partly writable"
		}
		s.say("sandbox on (%s, posture %s); project %s is %s", s.name, s.plan.Posture, printable.Text(s.project.Root), access)
	}
	for _, protection := range s.plan.Protections {
		if protection.State != policy.Enforced {
			s.say("%s", strings.TrimSpace(protection.String()+"\n  "+protection.Remedy))
		}
	}
	for _, warning := range s.warnings {
		s.say("%s", warning)
	}
}

func (s *Sandbox) startCommand(ctx context.Context) error {
	if len(s.argv) == 0 {
		return nil
	}
	var err error
	spawn := s.spawnRequest(s.argv)
	spawn.Foreground = s.shellNeedsGroup()
	s.main, err = s.client.Ask(ctx, wire.Message{ID: wire.MainID, Spawn: spawn})
	if refusal, ok := errors.AsType[*initctl.Refusal](err); ok && refusal.Code != wire.ExitRefused {
		s.unstarted = refusal
		return s.client.Tell(wire.Message{Stop: &wire.Stop{}})
	}
	return err
}

func (s *Sandbox) spawnRequest(argv []string) *wire.Spawn {
	return &wire.Spawn{Program: argv[0], Argv: argv, Env: s.commandEnv, Dir: s.workDir()}
}
