package probe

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
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/initctl"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Timeout bounds one attempt.
const Timeout = 5 * time.Second

// Result is sandbox.Result, which documents the fields.
type Result struct {
	Path    string `json:"path"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail"`
	Rule    string `json:"rule"`
}

// Prober tries writes in a running sandbox.
type Prober struct {
	Plan   *policy.Plan
	Layout state.Layout
	// Paddock is the binary's path inside.
	Paddock string
	Init    *initctl.Client
}

// Probe makes a real write attempt, by a process under exactly the command's confinement.
// It leaves nothing behind and changes no content. A relative path starts at the project.
func (p Prober) Probe(ctx context.Context, path string) Result {
	result := Result{Path: path, Outcome: Unknown}
	if path == "" || strings.ContainsRune(path, 0) {
		result.Detail = "that is not a path"
		return result
	}
	if err := abspath.CheckLength(path); err != nil {
		result.Detail = err.Error()
		return result
	}
	onHost := p.hostPath(path)
	inside := p.insidePath(onHost)
	host := wire.Look(onHost)
	created := inside
	if host.Exists && host.Folder {
		created = filepath.Join(inside, ".paddock-probe")
	}
	decision := p.Plan.Check(policy.Write, created)
	// A file that could be made but not removed would stay behind.
	removable := !decision.Permits() || p.Plan.Check(policy.Delete, created).Permits()
	attempt, err := p.attempt(ctx, wire.ProbeArgv(inside, removable))
	if err != nil {
		result.Detail = err.Error()
		return result
	}
	result.Outcome, result.Detail = Judge(host, attempt)
	if read := p.Plan.Check(policy.Read, inside); decision.Permits() && result.Outcome == Denied {
		decision = read
	}
	if result.Outcome != Unknown && decision.Permits() == (result.Outcome == Writable) {
		result.Rule = decision.Rule
	}
	return result
}

// hostPath is the host's real path for a name, following a link even if it dangles.
func (p Prober) hostPath(path string) string {
	if !filepath.IsAbs(path) {
		path = p.Plan.Project + "/" + path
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
func (p Prober) insidePath(path string) string {
	for _, place := range []state.Place{p.Layout.Home, p.Layout.Agent} {
		if place.Host != "" && abspath.Within(place.Host, path) {
			return place.Inside + path[len(place.Host):]
		}
	}
	return path
}

// FromInside answers a caller in the sandbox, who must learn nothing about the paths that it hides.
func (p Prober) FromInside(ctx context.Context, path string) Result {
	if err := abspath.CheckLength(path); err != nil {
		return Result{Path: path, Outcome: Unknown, Detail: err.Error()}
	}
	onHost := path
	for _, place := range []state.Place{p.Layout.Home, p.Layout.Agent} {
		if place.Host != "" && abspath.Within(place.Inside, path) {
			onHost = place.Host + path[len(place.Inside):]
		}
	}
	result := p.Probe(ctx, onHost)
	result.Path = path
	target := p.insidePath(p.hostPath(onHost))
	if !p.Plan.Check(policy.Read, target).Permits() && result.Outcome != Writable {
		result.Outcome, result.Detail, result.Rule = Denied, "it is hidden inside", p.Plan.Check(policy.Read, filepath.Clean(path)).Rule
	}
	return result
}

func (p Prober) attempt(ctx context.Context, argv []string) (attempt wire.Attempt, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, errors.New("no answer in 5 s"))
	defer cancel()
	answer, theirs, err := os.Pipe()
	if err != nil {
		return attempt, err
	}
	defer answer.Close()
	spawn := &wire.Spawn{Program: p.Paddock, Argv: argv, Env: []string{}, Dir: "/"}
	call, err := p.Init.Ask(ctx, wire.Message{Spawn: spawn}, theirs, theirs, theirs)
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
