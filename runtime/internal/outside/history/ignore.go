package history

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// folders is a set of them.
type folders map[*slot]bool

// above returns the outermost folder of the set that a slot lies in, or nil.
func (f folders) above(s *slot) (found *slot) {
	for s = s.parent; s != nil && len(f) > 0; s = s.parent {
		if f[s] {
			found = s
		}
	}
	return found
}

// ignoredFolders asks git which of the changed folders the project ignores. Git gets a copy of the
// .gitignore files, with those that the run removed, and so reads nothing that the run left in the tree.
func (v *view) ignoredFolders(host Host, chosen scope) folders {
	project := v.root.below(v.run.Project)
	if project == nil || len(project.kids) == 0 {
		return nil
	}
	git, err := v.git(host, v.run.Project+"/.git", false)
	if err != nil {
		return nil
	}
	defer git.Close()
	copyRules := func(s *slot, to string) {
		rules, ok := v.tree.content(s).read(maxPatched)
		if disk, _ := v.tree.stat(s); !disk.Is(unix.S_IFREG) {
			ok = false
		}
		if original := v.original(s.base); !ok && original.Is(unix.S_IFREG) {
			rules, ok = v.before(s).read(maxPatched)
		}
		if ok {
			_ = git.Write(to, string(rules)) // without it, a folder is shown in full
		}
	}
	copyRules(project.at(".git").at("info").at("exclude"), "info/exclude")
	_ = git.Write("tree/.gitignore", "")
	asked, ignored := map[string]*slot{}, folders{}
	// Level by level, so that nothing is asked about the inside of an ignored folder.
	for level := []*slot{project}; len(level) > 0; {
		var next []*slot
		var questions []string
		for _, s := range level {
			copyRules(s.at(".gitignore"), "tree/"+v.run.short(s.path())+"/.gitignore")
			for _, kid := range s.kids {
				if path := v.run.short(kid.path()); len(kid.kids) > 0 && kid.name != ".git" && gitread.Askable(path) {
					// A slash at the end would match patterns for what is inside. Git has to find a folder.
					_ = git.Write("tree/"+path+"/.gitignore", "")
					asked["./"+path], questions, next = kid, append(questions, "./"+path), append(next, kid)
				}
			}
		}
		if level = nil; len(questions) == 0 {
			break
		}
		// Git exits 1 if nothing is ignored.
		out, _ := git.With("GIT_LITERAL_PATHSPECS=0", "GIT_WORK_TREE="+git.Dir+"/tree").
			Run([]string{strings.Join(questions, "\x00") + "\x00."}, "-C", "tree", "check-ignore", "--no-index", "-z", "--stdin")
		for answer := range strings.SplitSeq(out, "\x00") {
			if s := asked[answer]; s != nil && !chosen.reachesInto(s) {
				ignored[s] = true
			} else if s != nil {
				ignored[s] = false
			}
		}
		for _, s := range next {
			if _, settled := ignored[s]; !settled {
				level = append(level, s)
			}
		}
	}
	return ignored
}
