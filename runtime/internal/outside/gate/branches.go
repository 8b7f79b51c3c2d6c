package gate

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/gitpath"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// A branch that the person moved looks exactly like one that the sandbox moved. Only the broker
// knows the difference: it names the files of refs that the sandbox tried to change.

// holders are the files and folders that decide where a branch is.
func holders(c gitrepo.Checkout, branch string) []string {
	if c.RefStorage == reftable {
		return []string{c.CommonDir + "/reftable"}
	}
	return []string{c.CommonDir + "/" + branch, c.CommonDir + "/" + branch + ".lock", c.CommonDir + "/packed-refs", c.CommonDir + "/packed-refs.new"}
}

// noteBrokered remembers the holders of a checkout's branch if the broker would hear of every change to them.
func (w *Watch) noteBrokered(s *snapshot) {
	// With reftables the file HEAD names a stand-in, and every branch has the same holder.
	branch, _ := symbolicTarget(s.refs.heads["HEAD"])
	if !strings.HasPrefix(branch, "refs/heads/") || filepath.Clean(branch) != branch {
		return
	}
	plan := w.rules.plan
	if plan.IgnoresCase {
		return // a holder has more spellings than the broker listens for
	}
	for _, path := range holders(s.Checkout, branch) {
		direct := func(g policy.Grant) bool { return g.Write && overlap(g.Path, path) }
		w.brokered[path] = gitpath.MayHoldRefs(plan.Project, plan.GitDirs, path) && !slices.ContainsFunc(plan.Enforcement().Direct, direct) && hasOneName(s.CommonDir, path)
	}
}

// hasOneName reports that no link, which an earlier sandbox could have left, gives another way to a file or to a folder's files.
func hasOneName(common, path string) bool {
	for dir := filepath.Dir(path); dir != common; dir = filepath.Dir(dir) {
		if s, ok := stampOf(dir); ok && !s.is(unix.S_IFDIR) {
			return false
		}
	}
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return gitrepo.Absent(err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 1
	}
	entries, more, err := gitrepo.List(path, fewRefFiles)
	for _, entry := range entries {
		if entry.IsDir() || !hasOneName(path, path+"/"+entry.Name()) {
			return false
		}
	}
	return !more && err == nil
}

func overlap(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	return abspath.Within(a, b) || abspath.Within(b, a)
}

// personMoved reports whether the sandbox had no part in a move. A ref that names another moves with it.
func (a *audit) personMoved(m move) bool {
	if !a.run.Brokered || a.shared.old[m.name] != m.from || a.shared.now[m.name] != m.to {
		return false
	}
	return !slices.ContainsFunc(holders(a.shared.Checkout, m.name), func(path string) bool {
		return !a.brokered[path] || slices.ContainsFunc(a.run.RefFiles, func(tried string) bool { return overlap(tried, path) })
	})
}
