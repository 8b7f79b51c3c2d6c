package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/probe"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const probeTimeout = 5 * time.Second

// ProbeResult says whether a sandbox can write a path of the host.
type ProbeResult struct {
	Path string `json:"path"`
	// Outcome is "writable": the write worked and would land on the host; "denied": the
	// sandbox stopped it, or hides or shadows the path; or "unknown": anything else.
	Outcome string `json:"outcome"`
	Detail  string `json:"detail"`
	// Rule is the policy's deciding rule, where it agrees with the outcome.
	Rule string `json:"rule"`
}

// Probe makes a real write attempt, by a process under exactly the command's confinement.
// It leaves nothing behind and changes no content. A relative path starts at the project.
func (s *Sandbox) Probe(ctx context.Context, path string) ProbeResult {
	result := ProbeResult{Path: path, Outcome: probe.Unknown}
	if path == "" || strings.ContainsRune(path, 0) {
		result.Detail = "that is not a path"
		return result
	}
	onHost := s.probeTarget(path)
	inside := s.insidePath(onHost)
	host := wire.Look(onHost)
	created := inside
	if host.Exists && host.Folder {
		created = filepath.Join(inside, ".paddock-probe")
	}
	decision := s.plan.Check(policy.Write, created)
	// A file that could be made but not removed would stay behind.
	removable := !decision.Permits() || s.plan.Check(policy.Delete, created).Permits()
	attempt, err := s.attempt(ctx, wire.ProbeArgv(inside, removable))
	if err != nil {
		result.Detail = err.Error()
		return result
	}
	result.Outcome, result.Detail = probe.Judge(host, attempt)
	if read := s.plan.Check(policy.Read, inside); decision.Permits() && result.Outcome == probe.Denied {
		decision = read
	}
	if result.Outcome != probe.Unknown && decision.Permits() == (result.Outcome == probe.Writable) {
		result.Rule = decision.Rule
	}
	return result
}

// probeTarget is the host's real path for a name, following a link even if it dangles.
func (s *Sandbox) probeTarget(path string) string {
	if !filepath.IsAbs(path) {
		path = s.project.Root + "/" + path
	}
	path = abspath.Real(path)
	for range 8 {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + "/" + target
		}
		path = abspath.Real(target)
	}
	return path
}

// insidePath renames a host path that lies in one of paddock's own folders.
func (s *Sandbox) insidePath(path string) string {
	for _, place := range []state.Place{s.layout.Home, s.layout.Agent} {
		if place.Host != "" && abspath.Within(place.Host, path) {
			return place.Inside + path[len(place.Host):]
		}
	}
	return path
}

// probeFromInside answers a caller in the sandbox, who must learn nothing about the paths that it hides.
func (s *Sandbox) probeFromInside(ctx context.Context, path string) ProbeResult {
	onHost := path
	for _, place := range []state.Place{s.layout.Home, s.layout.Agent} {
		if place.Host != "" && abspath.Within(place.Inside, path) {
			onHost = place.Host + path[len(place.Inside):]
		}
	}
	result := s.Probe(ctx, onHost)
	result.Path = path
	target := s.insidePath(s.probeTarget(onHost))
	if !s.plan.Check(policy.Read, target).Permits() && result.Outcome != probe.Writable {
		result.Outcome, result.Detail, result.Rule = probe.Denied, "it is hidden inside", s.plan.Check(policy.Read, filepath.Clean(path)).Rule
	}
	return result
}

func (s *Sandbox) attempt(ctx context.Context, argv []string) (attempt wire.Attempt, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, errors.New("no answer in 5 s"))
	defer cancel()
	answer, theirs, err := os.Pipe()
	if err != nil {
		return attempt, err
	}
	defer answer.Close()
	spawn := &wire.Spawn{Program: s.paddockInside(), Argv: argv, Env: []string{}, Dir: "/"}
	call, err := s.client.Ask(ctx, wire.Message{Spawn: spawn}, theirs, theirs, theirs)
	theirs.Close()
	if err == nil {
		defer call.Forget()
		defer context.AfterFunc(ctx, func() {
			answer.Close()
			_ = call.Signal(wire.Signal{Number: syscall.SIGKILL})
		})()
		if json.NewDecoder(io.LimitReader(answer, 4096)).Decode(&attempt) != nil {
			err = errors.New("the probing process was ended before it answered")
		}
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return attempt, err
}
