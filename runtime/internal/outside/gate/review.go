package gate

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// shortestID is how far git abbreviates an id.
const shortestID = 7

// Review compares a checkout with a base commit, whoever made the changes.
type Review struct {
	git      *gitread.Git
	repo     *gitrepo.Repo
	checkout gitrepo.Checkout
	// base and head are "" before the first commit.
	base, head string
	// inTree has the content of the files that were read in the work tree, by id.
	inTree map[string][]byte
}

// OpenReview resolves the base, which is HEAD if "". The caller closes the Review.
// No program is run from where the local plan lets a sandbox write.
func OpenReview(repo *gitrepo.Repo, base string, env []string, local *policy.Plan) (*Review, error) {
	if repo != nil && len(repo.Checkouts) == 0 && len(repo.Withheld) > 0 {
		return nil, fmt.Errorf("%s: %s", repo.Withheld[0].Path, repo.Withheld[0].Advice)
	}
	if repo == nil || len(repo.Checkouts) == 0 || repo.Checkouts[0].Root == "" {
		return nil, errors.New("the gate needs a git work tree; run it in one, or name one with --project")
	}
	if err := gitread.CheckRefStorage(repo.Checkouts[0]); err != nil {
		return nil, err
	}
	program, err := gitread.Find(env, rules{local}.writable)
	if err != nil {
		return nil, err
	}
	r := &Review{repo: repo, checkout: repo.Checkouts[0]}
	if r.git, err = gitread.Open(program, "", r.checkout); err != nil {
		return nil, err
	}
	if err = r.git.CopyShallow(); err == nil {
		err = r.resolve(base)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close removes the gate's own repository.
func (r *Review) Close() { r.git.Close() }

// Base is the id of the base commit, or "" before the first commit.
func (r *Review) Base() string { return r.base }

func (r *Review) resolve(base string) error {
	all, err := r.git.ReadRefs(r.checkout.CommonDir)
	if err != nil {
		return err
	}
	if r.checkout.GitDir != r.checkout.CommonDir {
		own, err := r.git.ReadRefs(r.checkout.GitDir)
		if err != nil {
			return err
		}
		maps.Copy(all, own)
	}
	r.head = all.Resolve("HEAD", nil)
	if r.base = r.head; base == "" || base == "HEAD" {
		return nil
	}
	name, suffix := base, ""
	if at := strings.IndexAny(base, "~^"); at >= 0 {
		name, suffix = base[:at], base[at:]
	}
	id, err := expandRef(all, name)
	if err != nil {
		return err
	}
	if id == "" {
		return fmt.Errorf("the base %q is not a branch, tag or commit id here; in CI, fetch it first, and for any other kind of name pass what `git rev-parse` prints", base)
	}
	question := id + suffix + "^{commit}"
	ids, err := r.git.LookUp([]string{strings.ReplaceAll(question, "\n", " ")})
	if r.base = ids[question]; err == nil && r.base == "" {
		return fmt.Errorf("the base %q is not a commit here; in CI, fetch it first", base)
	}
	return err
}

// expandRef refuses a name with two meanings, since the change under review could have added one.
// It returns "" for a name with none.
func expandRef(all gitread.Refs, name string) (string, error) {
	if gitread.IsObjectID(name) {
		return name, nil
	}
	id, meaning := "", ""
	if len(name) >= shortestID && strings.Trim(strings.ToLower(name), gitread.HexDigits) == "" {
		id = name
	}
	for _, full := range []string{name, "refs/" + name, "refs/tags/" + name, "refs/heads/" + name, "refs/remotes/" + name, "refs/remotes/" + name + "/HEAD"} {
		switch found := all.Resolve(full, nil); {
		case found == "":
		case id == name:
			return "", fmt.Errorf("the base %q could be a commit id or %s; give its full name", name, full)
		case meaning != "" && found != id:
			return "", fmt.Errorf("the base %q could be %s or %s; give its full name", name, meaning, full)
		default:
			id, meaning = found, full
		}
	}
	return id, nil
}

// explain names the remedy for a failure in a partial clone. The gate fetches nothing itself, as that would obey the repository's config.
func (r *Review) explain(err *error) {
	if *err == nil {
		return
	}
	packs, _, _ := gitrepo.List(r.checkout.CommonDir+"/objects/pack", gitread.MaxTopEntries)
	if slices.ContainsFunc(packs, func(entry fs.DirEntry) bool { return strings.HasSuffix(entry.Name(), ".promisor") }) {
		*err = fmt.Errorf("%w.\n  This partial clone lacks objects that the gate needs; `git fetch --refetch --no-filter` gets them", *err)
	}
}

// ReadBase returns a file of the base, following links within it. ok is false if there is none.
func (r *Review) ReadBase(path string) (content []byte, ok bool, err error) {
	defer r.explain(&err)
	if r.base == "" {
		return nil, false, nil
	}
	out, err := r.git.Run([]string{r.base + ":" + path}, "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	if err != nil {
		return nil, false, err
	}
	kind, rest, _ := strings.Cut(out, "\n")
	switch {
	case kind == "blob":
		return []byte(strings.TrimSuffix(rest, "\n")), true, nil
	case strings.HasSuffix(kind, " missing"):
		// Not being in the tree is one thing, and not having been fetched another.
		if listed, err := r.git.Run(nil, "ls-tree", r.base, "--", path); err != nil || listed == "" {
			return nil, false, err
		}
	}
	return nil, false, fmt.Errorf("%s in the base cannot be read as a file of this repository; name the policy with --policy", path)
}

// Check lists the changes to protected paths since the base: in commits, in the index
// (the checkout's own if index is "") and in the work tree.
func (r *Review) Check(plan *policy.Plan, index string) (_ Result, err error) {
	defer r.explain(&err)
	root, rules, found := r.checkout.Root, rules{plan}, &findings{project: plan.Project}
	objects := r.git.Objects()
	defer objects.Close()
	r.inTree = map[string][]byte{}
	read := func(v gitread.Version) []byte {
		if content, ok := r.inTree[v.ID]; ok {
			return content
		}
		_, content := objects.Read(v.ID)
		return content
	}
	report := func(c gitread.Change, where string) {
		path := filepath.Join(root, c.Path)
		if c.AddsGitlink() {
			found.notice(path, where, gitlinkNotice)
		}
		if rules.guards(root, c) && !rules.permits(path, c, read) {
			found.violation(path, where, c.Verb()+"; "+rules.reason(path))
		}
	}
	if err := r.checkCommits(report); err != nil {
		return Result{}, err
	}
	matters := func(path, mode string) bool { return rules.matters(root, path, mode) }
	if index == "" {
		index = r.checkout.GitDir + "/index"
	}
	listed, changes, err := r.git.Staged(index, r.checkout.GitDir, r.head, matters)
	if err != nil {
		return Result{}, err
	}
	for _, c := range append(changes, listed.Unmerged...) {
		report(c, "index")
	}
	if err := r.checkTracked(listed, rules, read, found); err != nil {
		return Result{}, err
	}
	untracked, err := r.untracked()
	for _, path := range untracked {
		if nested, ok := strings.CutSuffix(path, "/"); ok {
			found.notice(filepath.Join(root, nested, ".git"), "work tree", "nested repository; git would run its hooks and obey its config")
			report(gitread.Change{Path: nested, To: gitread.Version{Mode: gitread.ModeFile}}, "work tree")
		} else if matters(path, gitread.ModeLink) {
			now := r.readFile(path)
			report(gitread.Change{Path: path, To: now.Version}, "work tree")
		}
	}
	return found.done(), err
}

func (r *Review) checkCommits(report func(gitread.Change, string)) error {
	if r.head == r.base || r.head == "" {
		return nil
	}
	fork, err := r.git.Run(nil, "merge-base", r.base, r.head)
	if err != nil {
		return errors.New("HEAD and the base share no history here; in a shallow clone, fetch more (`git fetch --unshallow`)")
	}
	order, _, err := r.git.Commits([]string{r.head}, []string{r.base})
	if err != nil {
		return err
	}
	changes, err := r.git.Diff(order)
	if err != nil {
		return err
	}
	introduced := map[gitread.Change]bool{}
	for _, c := range slices.Backward(changes) {
		introduced[gitread.Change{Path: c.Path, To: c.To}] = true
		report(c.Change, fmt.Sprintf("commit %.10s", c.Commit))
	}
	// A merge that keeps one parent's version differs from no parent, and still undoes the other's change.
	overall, err := r.git.Diff([]string{r.head + " " + strings.TrimSpace(fork)})
	for _, c := range overall {
		if !introduced[gitread.Change{Path: c.Path, To: c.To}] {
			report(c.Change, "HEAD")
		}
	}
	return err
}

func (r *Review) readFile(name string) gitread.File {
	f, content := gitread.ReadFile(filepath.Join(r.checkout.Root, name), r.checkout.SHA256)
	r.inTree[f.ID] = content
	return f
}

// checkTracked reads the files themselves, because the index can be told to overlook them.
func (r *Review) checkTracked(staged gitread.Listing, rules rules, read func(gitread.Version) []byte, found *findings) error {
	same := func(now gitread.File, want gitread.Version) bool {
		return now.Holds(want) || r.checkout.IgnoresMode && now.HasContent(want)
	}
	differing := map[string]gitread.File{}
	var asked []string
	for path, want := range staged.Files {
		if want.Mode == gitread.ModeGitlink || !filepath.IsLocal(path) {
			continue
		}
		now := r.readFile(path)
		if same(now, want) || now.Absent() && staged.Sparse[path] {
			continue
		}
		if differing[path] = now; !now.Absent() && len(asked) < gitread.MaxConverted && gitread.Askable(path) {
			asked = append(asked, path)
		}
	}
	// Attributes come from the base, as the rules do.
	conversions, err := r.git.Conversions(asked, func(name string) []byte {
		content, _, _ := r.ReadBase(name)
		return content
	})
	for path, now := range differing {
		c, full := gitread.Change{Path: path, From: staged.Files[path], To: now.Version}, filepath.Join(r.checkout.Root, path)
		if !rules.guards(r.checkout.Root, c) || rules.permits(full, c, read) || same(r.git.Stored(now, conversions[path], c.From), c.From) {
			continue
		}
		reason := c.Verb() + "; " + rules.reason(full)
		if doubt := conversions[path].Doubt(); doubt != "" {
			reason += "; " + doubt + "; if the file is as you want it, pass " + unprotectFlag(found.short(full))
		}
		found.violation(full, "work tree", reason)
	}
	return err
}

// untracked leaves out ignored files: they are the person's own, and no commit takes them.
func (r *Review) untracked() ([]string, error) {
	var excludes strings.Builder
	for _, path := range []string{r.repo.Excludes, r.checkout.CommonDir + "/info/exclude"} {
		content, _ := gitrepo.ReadRegular(path, maxPlanBytes)
		excludes.WriteString(string(content) + "\n")
	}
	if err := r.git.Write("info/exclude", excludes.String()); err != nil {
		return nil, err
	}
	inTree := r.git.With("GIT_INDEX_FILE="+r.git.Dir+"/index-now", "GIT_WORK_TREE="+r.checkout.Root)
	out, err := inTree.Run(nil, "-C", r.checkout.Root, "ls-files", "--others", "--exclude-standard", "-z")
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}
