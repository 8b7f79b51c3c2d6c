package remote

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gate"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// A question shows this much of a push.
const (
	shownCommits = 20
	shownPaths   = 3
	maxPatch     = 256 << 10
)

// Refusal is one ref of a push that needs the person's word. Its text comes from the sandbox.
type Refusal struct {
	// Target is the remote and the ref.
	Target, Reason string
	// Branch is set if a rule for that branch is all that the push lacks.
	Branch string
	// Details say exactly what would be pushed, and are safe to print.
	Details string
}

// admit returns the updates that the rules or the person let through. The others are failed.
func (p *push) admit(updates []update) (passed []update, err error) {
	git, err := gitread.Open(p.program, p.quarantine, gitrepo.Checkout{CommonDir: p.quarantine, SHA256: p.Checkout.SHA256})
	if err != nil {
		return nil, err
	}
	defer git.Close()
	refusals := make([]*Refusal, len(updates))
	for i, u := range updates {
		if _, allowed := p.allowed.Load(u); allowed {
			continue
		}
		if refusals[i], err = p.judge(git, u); err != nil {
			return nil, fmt.Errorf("nothing was pushed, since %s cannot be checked: %w", printable.Text(u.ref), err)
		}
	}
	// All are asked at once, so that the person sees the whole push.
	remedies := make([]string, len(updates))
	var asking sync.WaitGroup
	for i, refusal := range refusals {
		if refusal != nil {
			asking.Go(func() {
				remedies[i] = p.Ask(p.ctx, *refusal, func() { p.allowed.Store(updates[i], true) })
			})
		}
	}
	asking.Wait()
	for i, u := range updates {
		if _, allowed := p.allowed.Load(u); refusals[i] == nil || allowed {
			passed = append(passed, u)
		} else {
			p.failed[u.ref] = "paddock: " + printable.Text(refusals[i].Reason) + "; " + remedies[i]
		}
	}
	return passed, nil
}

// judge returns nil if the update may leave.
func (p *push) judge(git *gitread.Git, u update) (*Refusal, error) {
	refusal := &Refusal{Target: u.remote + " " + strings.TrimPrefix(u.ref, branchPrefix)}
	var reasons []string
	branch, isBranch := strings.CutPrefix(u.ref, branchPrefix)
	switch d := p.Plan().CheckPush(branch); {
	case strings.HasPrefix(u.ref, tagPrefix):
		reasons = append(reasons, "git.push never covers a tag")
	case !isBranch:
		reasons = append(reasons, "git.push covers only branches")
	case !d.Permits():
		reasons, refusal.Branch = append(reasons, d.Rule), branch
	}
	if u.new == "" {
		refusal.Reason, refusal.Branch = strings.Join(append(reasons, "git.push never covers a deletion"), "; "), ""
		refusal.Details = fmt.Sprintf("deletes %s, which is at %s\n", printable.Text(u.ref), u.old)
		return refusal, nil
	}
	var known []string
	for _, r := range p.refs {
		known = append(known, r.id)
	}
	dropped, err := shortLog(git, u.old, []string{u.new})
	if err != nil {
		return nil, err
	}
	if dropped != "" {
		reasons, refusal.Branch = append(reasons, "git.push never covers a forced update"), ""
		dropped = "drops:\n" + dropped
	}
	changes, err := gate.Outgoing(git, p.Plan(), p.Checkout.Root, u.new, known)
	if err != nil {
		return nil, err
	}
	if len(changes) > 0 {
		reasons, refusal.Branch = append(reasons, protectedReason(changes)), ""
	}
	if len(reasons) == 0 {
		return nil, nil
	}
	added, err := shortLog(git, u.new, known)
	refusal.Reason = strings.Join(reasons, "; ")
	refusal.Details = printable.Lines(fmt.Sprintf("sets %s to %s%s\n%s%s%s", u.ref, u.new, when(u.old != "", ", from "+u.old), when(added != "", "adds:\n"+added), dropped, patches(git, changes)))
	return refusal, err
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// shortLog has a line for the newest of the commits that tip leads to and none of the others does.
func shortLog(git *gitread.Git, tip string, others []string) (string, error) {
	if tip == "" {
		return "", nil
	}
	lines := []string{tip}
	for _, id := range others {
		lines = append(lines, "^"+id)
	}
	out, err := git.Run(lines, "log", fmt.Sprint("-", shownCommits+1), "--format=  %h %<(100,trunc)%s", "--stdin")
	var text strings.Builder
	for i, line := range slices.Collect(strings.Lines(out)) {
		if i == shownCommits {
			line = "  and more"
		}
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String(), err
}

func protectedReason(changes []gitread.Committed) string {
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	return fmt.Sprintf("it changes a protected path, which CI would run: %s%s", strings.Join(paths[:min(len(paths), shownPaths)], ", "),
		when(len(paths) > shownPaths, fmt.Sprintf(" and %d more", len(paths)-shownPaths)))
}

func patches(git *gitread.Git, changes []gitread.Committed) string {
	var text strings.Builder
	for i, c := range changes {
		if text.Len() > maxPatch {
			fmt.Fprintf(&text, "and %d more changes to protected paths, which are NOT SHOWN\n", len(changes)-i)
			break
		}
		patch, err := git.Run(nil, "show", "--format=", "--text", "-m", c.Commit, "--", c.Path)
		if err != nil || len(patch) > maxPatch {
			patch = "too large, and NOT SHOWN\n"
		}
		fmt.Fprintf(&text, "commit %.10s: %s %s\n%s", c.Commit, c.Verb(), printable.Text(c.Path), patch)
	}
	return text.String()
}
