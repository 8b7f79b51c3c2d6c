package gate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// noteUnfinishedSwitch explains what git leaves when it may not rewrite a protected file:
// HEAD and the index move on, and the file stays. It never advises taking a version in doubt.
func (a *audit) noteUnfinishedSwitch() error {
	c := a.checkouts[0]
	was, is := c.old.resolve("HEAD", a.shared.old), c.now.resolve("HEAD", a.shared.now)
	if was == "" || is == "" || was == is || c.WorkTree != a.root || c.staged.files == nil || len(a.found.result.Violations) > 0 {
		return nil
	}
	changes, err := a.git.diff([]string{is + " " + was})
	for _, change := range changes {
		path := filepath.Join(a.root, change.path)
		if !a.rules.guards(a.root, change.change) || c.staged.sparse[change.path] || c.staged.files[change.path] != change.to {
			continue
		}
		if file := readFile(path, c.SHA256); !file.holds(change.from) || file.holds(change.to) {
			continue
		}
		finish := "git restore -- "
		if change.to.absent() {
			finish = "rm -- "
		}
		a.found.notice(path, "work tree", fmt.Sprintf("%s, so it stayed as it was when HEAD moved; to take HEAD's version, run `%s%s` outside the sandbox",
			a.rules.reason(path), finish, shellWord(a.found.short(path))))
	}
	return err
}

func shellWord(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// noteCarriedOver explains what `git commit -a` does after such a switch: it commits the file that
// stayed, and so takes back the other branch's change. The content is the person's, so the run passes.
func (a *audit) noteCarriedOver() error {
	c := a.checkouts[0]
	was := c.old.resolve("HEAD", a.shared.old)
	if was == "" || c.WorkTree != a.root || len(a.found.result.Violations) > 0 {
		return nil
	}
	for _, s := range a.replacements[:min(len(a.replacements), shownFindings)] {
		path := filepath.Join(a.root, s.path)
		if file := readFile(path, c.SHA256); !file.holds(s.to) || a.witness(s.path).edited {
			continue
		}
		out, err := a.git.run(nil, "rev-list", "--full-history", was, "--", s.path)
		if err != nil {
			// As in a partial clone. This is only advice.
			return nil
		}
		history, _ := a.git.diff(strings.Fields(out), s.path)
		had := func(v version) bool {
			return slices.ContainsFunc(history, func(c committed) bool { return c.to == v })
		}
		if had(s.to) && !had(s.from) {
			a.found.notice(path, s.where, "now has the version of the branch that the run began on, because a switch of branch cannot rewrite it; check that you meant to commit that")
		}
	}
	return nil
}
