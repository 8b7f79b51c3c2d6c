package history

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

const checkedOut = "git checked it out from a commit that stays, so the old version would take that commit back; name it to restore it"

// keepCheckouts leaves the files that a switch, a merge or a pull brought, where the repository stays on
// those commits. Otherwise the next `git commit -a` would revert a colleague's work.
func (p *plan) keepCheckouts() {
	for _, r := range p.repositories {
		if !r.stays() || r.slot.name != ".git" || p.scope.trees != nil || !r.movesRefs() {
			continue
		}
		brought := map[*slot]bool{}
		for name := range strings.SplitSeq(p.filesOfOthersCommits(r), "\x00") {
			brought[r.slot.parent.below(name)] = name != ""
		}
		for _, s := range p.steps {
			if brought[s] {
				p.left[s] = checkedOut
			}
		}
	}
}

// filesOfOthersCommits lists what changed in the commits that HEAD gained and that the run did not make.
func (p *plan) filesOfOthersCommits(r *repository) string {
	before, after := p.refsAround(r)
	was, now := before.Resolve("HEAD", before), after.Resolve("HEAD", after)
	if !gitread.IsObjectID(was) || !gitread.IsObjectID(now) {
		return ""
	}
	git, err := p.git(p.host, r.slot.path(), len(now) > 40)
	if err != nil {
		return ""
	}
	defer git.Close()
	_ = git.CopyShallow() // without it, git finds nothing in a shallow clone
	own := []string{now}
	for name, id := range after {
		if strings.HasPrefix(name, "refs/remotes/") && gitread.IsObjectID(id) {
			own = append(own, "^"+id)
		}
	}
	for _, id := range before {
		if gitread.IsObjectID(id) {
			own = append(own, "^"+id)
		}
	}
	gained, _ := git.Run([]string{now, "^" + was}, "rev-list", "--ignore-missing", "--stdin")
	made, _ := git.Run(own, "rev-list", "--ignore-missing", "--stdin")
	others := slices.DeleteFunc(strings.Fields(gained), func(id string) bool { return strings.Contains(made, id) })
	if len(others) == 0 {
		return ""
	}
	files, _ := git.Run(others, "diff-tree", "--stdin", "-r", "--root", "--no-commit-id", "--no-renames", "--name-only", "-z")
	return files
}
