// Package landing decides what a sandbox may put on a protected path, and makes a proposal of what it may not.
// It sees the broker's private copy of the content, so nothing can change between judging and landing.
package landing

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/proposal"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/versions"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// Config is what a Judge needs of its run.
type Config struct {
	// Plan gives the plan in force.
	Plan func() *policy.Plan
	// Versions is nil where nobody's versions are known, as in a container. Then only the content that a
	// path already has is permitted, and nothing is proposed.
	Versions  *versions.Store
	Proposals proposal.Store
	// Env is the host's, for finding git.
	Env []string
	// Proposed hears of each proposal, and reports whether the person applied it while the call was held.
	Proposed func(context.Context, Offer) (applied bool)
}

// Offer is a write that has become a proposal.
type Offer struct {
	proposal.Proposal
	// Program wrote it. Cause says what in the content a rule objects to, if one does.
	Program, Cause string
	// MayWait says that the writer can be held for an answer.
	MayWait bool
}

// Judge answers for one run. It is safe for concurrent use.
type Judge struct {
	Config
	configs configReader

	mu    sync.Mutex
	paths map[string]*history
	// own are the git folders that this run has made.
	own       map[string]bool
	keptBytes int
}

// history is what this run has done to one path.
type history struct {
	// first is what it held when the run first changed it, and last what the run put there.
	first, last fingerprint
	// removed is the file that the run last took away, and remover the git process that did.
	removed *wire.Content
	remover int
	// restoredFor is the git process for which that was put back.
	restoredFor int
	// wasOwn says that what was removed is the config of a repository that this run had made.
	wasOwn bool
}

// fingerprint tells versions apart as git does. The zero one is an absence.
type fingerprint struct {
	mode uint32
	sum  [sha256.Size]byte
}

func fingerprintOf(c wire.Content) fingerprint {
	if !c.Is(unix.S_IFREG) && !c.Is(unix.S_IFLNK) {
		return fingerprint{mode: c.Mode & unix.S_IFMT}
	}
	return fingerprint{c.Mode & (unix.S_IFMT | unix.S_IXUSR), sha256.Sum256(c.Data)}
}

// New does no work.
func New(cfg Config) *Judge {
	j := &Judge{Config: cfg, paths: map[string]*history{}, own: map[string]bool{}}
	j.configs.git = sync.OnceValues(j.findGit)
	return j
}

// Answer judges all the changes of one call. None is permitted unless all are.
func (j *Judge) Answer(ctx context.Context, program string, changes *wire.Changes) wire.Answer {
	at, answer, reason := j.decide(changes)
	if reason == nil || changes.Manner == wire.Trial || answer.Restore != nil {
		return answer
	}
	answer.Refused = at
	c := changes.List[at]
	if !errors.Is(reason, errNotTheirs) {
		answer.Remedy = reason.Error()
	}
	// A proposal is the whole of a change, and one file.
	saved := slices.IndexFunc(changes.List, func(c wire.ContentChange) bool { return !c.New.Absent() }) == at && at == len(changes.List)-1
	if j.Versions == nil || !saved || !c.New.Is(unix.S_IFREG) || c.Role == gitpath.ConfigLock || errors.As(reason, new(notProposed)) {
		return answer
	}
	plan := j.Plan()
	if plan.InPrivate(c.Path) {
		return answer // it would be gone before anyone could apply it
	}
	p, err := j.Proposals.Offer(slices.Concat([]string{plan.Project}, plan.GitDirs, plan.Enforcement().Brokered), c.Path, c.New.Data)
	if err != nil {
		answer.Remedy = joinClauses(answer.Remedy, "no proposal was made: "+printable.Text(err.Error()))
		return answer
	}
	if j.Proposed(ctx, Offer{Proposal: p, Program: program, Cause: answer.Remedy, MayWait: changes.Manner == wire.Waiting}) {
		// The broker finds the path changed, and so asks again.
		return wire.Answer{Permitted: true}
	}
	answer.Remedy = joinClauses(answer.Remedy, fmt.Sprintf("the change is proposed, and the person can run `paddock proposals apply %s`", p.ID))
	return answer
}

func joinClauses(first, second string) string {
	if first == "" {
		return second
	}
	return first + "; " + second
}

// decide returns the first change that is refused and why, or a nil reason.
func (j *Judge) decide(changes *wire.Changes) (at int, answer wire.Answer, reason error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	t := trial{Judge: j, plan: j.Plan(), moved: changes.Moved, writer: writerOf(changes.Writer)}
	if changes.Manner == wire.Trial && (!t.writer.isGit() || changes.List[0].Role == gitpath.ConfigLock) {
		return 0, answer, errNotTheirs // only git needs a file to land before it is closed
	}
	origins := make([]versions.Origin, len(changes.List))
	for at, c := range changes.List {
		origins[at], reason = t.judge(c)
		switch {
		case errors.Is(reason, errNeedless):
			return at, wire.Answer{Hushed: true}, nil
		case reason != nil && changes.Manner != wire.Trial:
			answer, reason = t.refuse(c, reason)
			return at, answer, reason
		case reason != nil:
			return at, answer, reason
		}
	}
	for at, c := range changes.List {
		t.record(c, origins[at])
	}
	return 0, wire.Answer{Permitted: true}, nil
}

// refuse leaves the work tree as good as it can be when git is refused a file.
func (t *trial) refuse(c wire.ContentChange, reason error) (wire.Answer, error) {
	if !t.writer.isGit() {
		return wire.Answer{}, reason
	}
	// Git removes a file before it writes the new one.
	if h := t.paths[c.Path]; h != nil && c.Old.Absent() && h.removed != nil && h.remover == t.writer.PID {
		restored := wire.ContentChange{Path: c.Path, New: *h.removed, Role: c.Role}
		t.record(restored, versions.Restored)
		h.remover, h.restoredFor = 0, t.writer.PID
		return wire.Answer{Restore: &restored.New}, reason
	}
	if hasConflict(c.New.Data) {
		// Git then stops at the conflict as it would anywhere, and can go on or go back from there.
		return wire.Answer{Hushed: true}, errConflict
	}
	return wire.Answer{}, reason
}

// record tells the gate what is about to land.
func (t *trial) record(c wire.ContentChange, origin versions.Origin) {
	const mostPaths, mostBytes = 1 << 18, 64 << 20
	h := t.paths[c.Path]
	if h == nil {
		// A path that is not remembered is taken for the person's.
		if h = (&history{first: fingerprintOf(c.Old)}); len(t.paths) < mostPaths {
			t.paths[c.Path] = h
		}
	}
	h.last = fingerprintOf(c.New)
	if c.New.Absent() && c.Old.Is(unix.S_IFREG) {
		if h.removed != nil {
			t.keptBytes -= len(h.removed.Data)
		}
		if h.removed, h.remover = nil, t.writer.PID; t.keptBytes+len(c.Old.Data) <= mostBytes {
			h.removed, t.keptBytes = &c.Old, t.keptBytes+len(c.Old.Data)
		}
	}
	if t.startsRepository(c) && len(t.own) < mostPaths {
		t.own[c.GitFolder] = true
	} else if isMainConfig(c) && c.New.Absent() {
		h.wasOwn = t.own[c.GitFolder]
		delete(t.own, c.GitFolder)
	}
	if t.Versions != nil && origin != "" {
		t.Versions.Landed(c.Path, versionOf(c.New), origin)
	}
}

func versionOf(c wire.Content) versions.Content {
	switch {
	case c.Is(unix.S_IFLNK):
		return versions.Content{Mode: versions.Link, Data: c.Data}
	case !c.Is(unix.S_IFREG):
		return versions.Content{}
	case c.Mode&unix.S_IXUSR != 0:
		return versions.Content{Mode: versions.Executable, Data: c.Data}
	}
	return versions.Content{Mode: versions.File, Data: c.Data}
}
