package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

const (
	maxUpdates   = 1000
	maxPackBytes = 2 << 30
	// Push options are left out: on some servers they merge a branch, or give CI variables.
	pushCapabilities = "report-status delete-refs atomic ofs-delta object-format="
)

// update is one ref that git wants to change. old is "" for a new ref, and new for a deletion.
type update struct{ remote, ref, old, new string }

// push is one `git push`. Its objects wait in a repository of their own, which borrows only from the mirror.
type push struct {
	*mirror
	quarantine string
	// refs are the server's branches and tags.
	refs []ref
	// failed says why each update was not made, by ref.
	failed map[string]string
}

// servePush judges by what the first of the endpoints has, and pushes to them all.
func (s *session) servePush(endpoints []endpoint) error {
	m, err := s.openMirror(endpoints[0])
	if err != nil {
		return err
	}
	p := &push{mirror: m, failed: map[string]string{}}
	if p.refs, err = m.list(); err != nil {
		return err
	}
	p.refs = slices.DeleteFunc(p.refs, func(r ref) bool { return !r.isBranchOrTag() })
	if _, err := io.WriteString(s.data, advertisement(p.refs, s.objectFormat())); err != nil {
		return err
	}
	_, lines, err := readRequest(s.in)
	if err != nil {
		return err
	}
	updates, atomic, err := parseUpdates(lines, s.name, p.refs)
	if err != nil || len(updates) == 0 {
		return err
	}
	if p.quarantine, err = s.scratch(); err != nil {
		return err
	}
	defer os.RemoveAll(p.quarantine)
	if err := p.receive(updates); err != nil {
		return err
	}
	passed, err := p.admit(updates)
	if err != nil {
		return err
	}
	if atomic && len(passed) < len(updates) {
		p.fail(passed, "another ref of this atomic push was refused")
		passed = nil
	}
	for _, e := range endpoints {
		p.send(e, passed, atomic)
	}
	return p.report(updates)
}

func advertisement(refs []ref, objectFormat string) string {
	if len(refs) == 0 {
		refs = []ref{{name: "capabilities^{}", id: strings.Repeat("0", 2*gitread.NewHash(objectFormat == "sha256").Size())}}
	}
	var text strings.Builder
	capabilities := "\x00" + pushCapabilities + objectFormat
	for _, r := range refs {
		text.WriteString(packet(r.id + " " + r.name + capabilities + "\n"))
		capabilities = ""
	}
	return text.String() + flush
}

// parseUpdates takes each ref's old value from the server's listing, whatever git claims.
func parseUpdates(lines []string, remote string, refs []ref) (updates []update, atomic bool, err error) {
	current := map[string]string{}
	for _, r := range refs {
		current[r.name] = r.id
	}
	for _, line := range lines {
		if strings.HasPrefix(line, "shallow ") {
			continue
		}
		line, capabilities, _ := strings.Cut(line, "\x00")
		atomic = atomic || slices.Contains(strings.Fields(capabilities), "atomic")
		words := strings.Split(line, " ")
		if len(words) != 3 || !gitread.IsObjectID(words[1]) || !isRefName(words[2]) || slices.ContainsFunc(updates, func(u update) bool { return u.ref == words[2] }) {
			return nil, false, errProtocol
		}
		if len(updates) == maxUpdates {
			return nil, false, fmt.Errorf("one push may change %d refs at most", maxUpdates)
		}
		u := update{remote, words[2], current[words[2]], words[1]}
		if strings.Trim(u.new, "0") == "" {
			u.new = ""
		}
		updates = append(updates, u)
	}
	return updates, atomic, nil
}

// isRefName makes sure that a name means one ref in a refspec. Git checks the rest.
func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && len(name) <= 500 && !strings.Contains(name, "..") &&
		!strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c == 0x7f || strings.ContainsRune(`~^:?*[\`, c) })
}

// receive stores the pack. Git names each object by its content then, so none can pass for another.
func (p *push) receive(updates []update) error {
	if err := p.initialise(p.quarantine); err != nil {
		return err
	}
	if err := os.WriteFile(p.quarantine+"/objects/info/alternates", []byte("../../"+strings.TrimPrefix(p.dir, p.Dir+"/")+"/objects\n"), 0o600); err != nil {
		return err
	}
	if !slices.ContainsFunc(updates, func(u update) bool { return u.new != "" }) {
		return nil
	}
	// The pack leaves out what the server has.
	if err := p.obtain(p.refs); err != nil {
		return err
	}
	// Git may keep its end open after the pack, so only index-pack can tell where that ends.
	pack, feed, err := os.Pipe()
	if err != nil {
		return err
	}
	defer pack.Close()
	go func() {
		defer feed.Close()
		_, _ = io.Copy(feed, p.in)
	}()
	return p.run(p.quarantine, pack, nil, "index-pack", "--stdin", "--strict", "--fix-thin", fmt.Sprint("--max-input-size=", maxPackBytes))
}

func (p *push) fail(updates []update, reason string) {
	for _, u := range updates {
		p.failed[u.ref] = cmp.Or(p.failed[u.ref], reason)
	}
}

// send changes each ref only if the server still has what was judged.
func (p *push) send(e endpoint, updates []update, atomic bool) {
	if len(updates) == 0 {
		return
	}
	args, refspecs := []string{"push", "--porcelain", "--no-verify"}, []string{ownName}
	if atomic {
		args = append(args, "--atomic")
	}
	for _, u := range updates {
		if _, allowed := p.allowed.Load(u); allowed {
			args = append(args, "--force-with-lease="+u.ref+":"+u.old)
		}
		refspecs = append(refspecs, u.new+":"+u.ref)
	}
	out, err := (&mirror{p.session, e, p.dir}).output(p.quarantine, nil, append(args, refspecs...)...)
	results := parseResults(out)
	for _, u := range updates {
		if failure, known := results[u.ref]; !known {
			p.fail([]update{u}, cmp.Or(err, errors.New("the server did not answer")).Error())
		} else if failure != "" {
			p.fail([]update{u}, failure)
		}
	}
}

// parseResults reads `git push --porcelain`. A ref that was pushed has "".
func parseResults(out string) map[string]string {
	results := map[string]string{}
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) < 3 {
			continue
		}
		_, ref, _ := strings.Cut(fields[1], ":")
		if results[ref] = ""; fields[0] == "!" {
			_, reason, _ := strings.Cut(fields[2], " (")
			results[ref] = cmp.Or(strings.TrimSuffix(reason, ")"), "rejected")
		}
	}
	return results
}

func (p *push) report(updates []update) error {
	status := packet("unpack ok\n")
	for _, u := range updates {
		if reason := p.failed[u.ref]; reason != "" {
			status += packet(fmt.Sprintf("ng %s %.2000s\n", u.ref, reason))
		} else {
			p.allowed.Delete(u)
			status += packet("ok " + u.ref + "\n")
		}
	}
	_, err := io.WriteString(p.data, status+flush)
	return err
}
