package remote

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// serveFetch speaks version 2 of git's protocol. The refs are the server's own, and the objects come through the mirror.
func (s *session) serveFetch(e endpoint) error {
	m, err := s.openMirror(e)
	if err != nil {
		return err
	}
	if err := m.run(m.dir, nil, s.data, "upload-pack", "--stateless-rpc", "--advertise-refs", m.dir); err != nil {
		return err
	}
	f := &fetch{mirror: m}
	for {
		raw, lines, err := readRequest(s.in)
		switch {
		case err != nil:
		case len(lines) == 0:
			// Git has stored the objects by now, and waits for the helper before it merges.
			return s.Fetched(f.theirs())
		case slices.Contains(lines, "command=ls-refs"):
			err = f.listRefs(arguments(lines, "ref-prefix "))
		case slices.Contains(lines, "command=fetch"):
			if err = f.obtainWanted(arguments(lines, "want ")); err == nil {
				err = m.run(m.dir, strings.NewReader(raw), s.data, "upload-pack", "--stateless-rpc", m.dir)
			}
		default:
			err = errProtocol
		}
		if err != nil {
			return err
		}
	}
}

func arguments(lines []string, prefix string) (values []string) {
	for _, line := range lines {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			values = append(values, value)
		}
	}
	return values
}

type fetch struct {
	*mirror
	refs   []ref
	listed bool
}

func (f *fetch) listOnce() (err error) {
	if !f.listed {
		f.refs, err = f.list()
		f.listed = true
	}
	return err
}

func (f *fetch) listRefs(prefixes []string) error {
	// Git filters the answer again, so a long list of prefixes may be ignored.
	const maxPrefixes = 1000
	if err := f.listOnce(); err != nil {
		return err
	}
	var answer strings.Builder
	for _, r := range f.refs {
		if len(prefixes) > 0 && len(prefixes) <= maxPrefixes && !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(r.name, p) }) {
			continue
		}
		line := r.id + " " + r.name
		if r.target != "" {
			line += " symref-target:" + r.target
		}
		if r.peeled != "" {
			line += " peeled:" + r.peeled
		}
		answer.WriteString(packet(line + "\n"))
	}
	_, err := io.WriteString(f.data, answer.String()+flush)
	return err
}

// obtainWanted gets the mirror what git asks for. An object that no ref names, as a partial clone wants, may be on any branch.
func (f *fetch) obtainWanted(ids []string) error {
	if slices.ContainsFunc(ids, func(id string) bool { return !gitread.IsObjectID(id) }) {
		return errProtocol
	}
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	named := slices.DeleteFunc(slices.Clone(f.refs), func(r ref) bool { return !wanted[r.id] })
	if err := f.obtain(named); err != nil {
		return err
	}
	if absent, err := f.lacksAny(ids); err != nil || !absent {
		return err
	}
	if err := f.listOnce(); err != nil {
		return err
	}
	if err := f.obtain(slices.DeleteFunc(slices.Clone(f.refs), func(r ref) bool { return !r.isBranchOrTag() && !wanted[r.id] })); err != nil {
		return err
	}
	if absent, err := f.lacksAny(ids); err != nil || !absent {
		return err
	}
	return fmt.Errorf("git wants an object that is on no branch or tag of %s; if a branch has just been rewritten there, try again", f.name)
}

func (f *fetch) lacksAny(ids []string) (bool, error) {
	out, err := f.output(f.dir, ids, "cat-file", "--batch-check=%(objectname)")
	return strings.Contains(out, " missing\n"), err
}

// theirs leaves out refs such as those of pull requests, which anybody can fill.
func (f *fetch) theirs() (ids []string) {
	plan := f.Plan()
	for _, r := range f.refs {
		if branch, ok := strings.CutPrefix(r.name, branchPrefix); r.isBranchOrTag() && (!ok || !plan.AnyRoleMayPush(branch)) {
			ids = append(ids, r.id)
		}
	}
	return ids
}
