// Package committed finds the denied files that git's history holds. No rule on paths hides those:
// a sandbox that can use git can read every object.
package committed

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/content"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

const (
	maxFound     = 1000
	maxFileBytes = 256 << 20
)

// Denied returns the files that a read deny names and that the checkouts' commits, reflogs or indexes
// hold. What it learns is kept in the file cache, if its folder exists, so that each commit is read once.
func Denied(plan *policy.Plan, checkouts []gitrepo.Checkout, env environ.Env, cache string) ([]string, error) {
	if len(checkouts) == 0 || !plan.DeniesReadsIn(plan.Project) {
		return nil, nil
	}
	program, err := gitread.Find(env, func(path string) bool { return gitread.Writable(plan, path) })
	if err != nil {
		return nil, err
	}
	kept := load(cache, plan)
	var found []string
	for _, c := range checkouts {
		if c.Root == "" || !plan.Check(policy.Read, c.CommonDir+"/objects").Permits() {
			continue
		}
		s := search{plan: plan, checkout: c}
		now, err := s.history(program, kept.Checkouts[c.GitDir])
		if err != nil {
			return nil, err
		}
		kept.put(c.GitDir, now)
		found = slices.AppendSeq(append(found, s.staged()...), maps.Keys(now.Found))
	}
	kept.save(cache)
	slices.Sort(found)
	return slices.Compact(found), nil
}

type search struct {
	plan     *policy.Plan
	checkout gitrepo.Checkout
}

func (s search) denied(name string) (string, bool) {
	path := filepath.Join(s.checkout.Root, name)
	d := s.plan.Check(policy.Read, path)
	return path, name != "" && !d.Permits() && d.File != ""
}

func (s search) staged() (found []string) {
	index, _ := gitrepo.ReadRegular(s.checkout.GitDir+"/index", maxFileBytes) // a new repository has none
	for _, entry := range content.IndexEntries(index) {
		if path, denied := s.denied(entry.Path); denied && len(found) < maxFound {
			found = append(found, path)
		}
	}
	return found
}

// history reads only the commits that are new since before, unless the person has removed one that held a denied file.
func (s search) history(program string, before searched) (searched, error) {
	git, err := gitread.Open(program, "", s.checkout)
	if err != nil {
		return before, err
	}
	defer git.Close()
	tips, err := s.tips(git)
	if err != nil || slices.Equal(tips, before.Tips) {
		return before, err
	}
	if err := git.CopyShallow(); err != nil {
		return before, err
	}
	if len(before.Found) > 0 {
		lost, err := git.Run(slices.AppendSeq(excluding(tips), maps.Values(before.Found)), "rev-list", "--max-count=1", "--stdin")
		if err != nil || lost != "" {
			before = searched{}
		}
	}
	now := searched{Tips: tips, Found: map[string]string{}}
	if maps.Copy(now.Found, before.Found); len(tips) == 0 {
		return now, nil
	}
	// No name in a tree starts with a slash.
	added, err := git.Run(append(excluding(before.Tips), tips...), "log", "--ignore-missing", "--stdin", "-z", "--format=/%H", "--name-only", "--no-renames", "-c", "--diff-filter=A")
	commit := ""
	for name := range strings.SplitSeq(added, "\x00") {
		if id, ok := strings.CutPrefix(strings.TrimPrefix(name, "\n"), "/"); ok {
			commit = id
		} else if path, denied := s.denied(strings.TrimPrefix(name, "\n")); denied && len(now.Found) < maxFound {
			now.Found[path] = commit
		}
	}
	return now, err
}

func excluding(ids []string) (words []string) {
	for _, id := range ids {
		words = append(words, "^"+id)
	}
	return words
}

// tips include where HEAD has been, since amending a commit leaves the old one there.
func (s search) tips(git *gitread.Git) ([]string, error) {
	var tips []string
	for _, dir := range slices.Compact([]string{s.checkout.CommonDir, s.checkout.GitDir}) {
		refs, err := git.ReadRefs(dir)
		if err != nil {
			return nil, err
		}
		tips = slices.AppendSeq(tips, maps.Values(refs))
	}
	log, _ := gitrepo.ReadRegular(s.checkout.GitDir+"/logs/HEAD", maxFileBytes) // it can be switched off
	for line := range strings.Lines(string(log)) {
		if words := strings.SplitN(line, " ", 3); len(words) == 3 {
			tips = append(tips, words[1])
		}
	}
	tips = slices.DeleteFunc(tips, func(id string) bool { return !gitread.IsObjectID(id) || strings.Trim(id, "0") == "" })
	slices.Sort(tips)
	return slices.Compact(tips), nil
}
