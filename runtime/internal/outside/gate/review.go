package gate

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
)

// shortestID is how far git abbreviates an id.
const shortestID = 7

// Review compares a checkout with a base commit, whoever made the changes.
type Review struct {
	git      *git
	repo     *gitrepo.Repo
	checkout gitrepo.Checkout
	// base and head are "" before the first commit.
	base, head string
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
	if err := checkRefStorage(repo.Checkouts[0]); err != nil {
		return nil, err
	}
	program, err := findGit(env, rules{local}.writable)
	if err != nil {
		return nil, err
	}
	r := &Review{repo: repo, checkout: repo.Checkouts[0]}
	if r.git, err = openGit(program, "", r.checkout); err != nil {
		return nil, err
	}
	if err := r.resolve(base); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close removes the gate's own repository.
func (r *Review) Close() { r.git.close() }

// Base is the id of the base commit, or "" before the first commit.
func (r *Review) Base() string { return r.base }

func (r *Review) resolve(base string) error {
	all, err := r.git.readRefs(r.checkout.CommonDir)
	if err != nil {
		return err
	}
	if r.checkout.GitDir != r.checkout.CommonDir {
		own, err := r.git.readRefs(r.checkout.GitDir)
		if err != nil {
			return err
		}
		maps.Copy(all, own)
	}
	r.head = all.resolve("HEAD", nil)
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
	ids, err := r.git.lookUp([]string{strings.ReplaceAll(question, "\n", " ")})
	if r.base = ids[question]; err == nil && r.base == "" {
		return fmt.Errorf("the base %q is not a commit here; in CI, fetch it first", base)
	}
	return err
}

// expandRef refuses a name with two meanings, since the change under review could have added one.
// It returns "" for a name with none.
func expandRef(all refs, name string) (string, error) {
	if isObjectID(name) {
		return name, nil
	}
	id, meaning := "", ""
	if len(name) >= shortestID && strings.Trim(strings.ToLower(name), hexDigits) == "" {
		id = name
	}
	for _, full := range []string{name, "refs/" + name, "refs/tags/" + name, "refs/heads/" + name, "refs/remotes/" + name, "refs/remotes/" + name + "/HEAD"} {
		switch found := all.resolve(full, nil); {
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

// ReadBase returns a file of the base, following links within it. ok is false if there is none.
func (r *Review) ReadBase(path string) (content []byte, ok bool, err error) {
	if r.base == "" {
		return nil, false, nil
	}
	out, err := r.git.run([]string{r.base + ":" + path}, "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	if err != nil {
		return nil, false, err
	}
	kind, rest, _ := strings.Cut(out, "\n")
	switch {
	case kind == "blob":
		return []byte(strings.TrimSuffix(rest, "\n")), true, nil
	case strings.HasSuffix(kind, " missing"):
		// Not being in the tree is one thing, and not having been fetched another.
		if listed, err := r.git.run(nil, "ls-tree", r.base, "--", path); err != nil || listed == "" {
			return nil, false, err
		}
	}
	return nil, false, fmt.Errorf("%s in the base cannot be read as a file of this repository; name the policy with --policy", path)
}

// Check lists the changes to protected paths since the base: in commits, in the index
// (the checkout's own if index is "") and in the work tree.
func (r *Review) Check(plan *policy.Plan, index string) (Result, error) {
	root, rules, found := r.checkout.Root, rules{plan}, &findings{project: plan.Project}
	report := func(c change, where string) {
		path := filepath.Join(root, c.path)
		if c.addsGitlink() {
			found.notice(path, where, gitlinkNotice)
		}
		if rules.guards(root, c) {
			found.violation(path, where, c.verb()+"; "+rules.reason(path))
		}
	}
	if err := r.checkCommits(report); err != nil {
		return Result{}, err
	}
	matters := func(path, mode string) bool { return rules.matters(root, path, mode) }
	if index == "" {
		index = r.checkout.GitDir + "/index"
	}
	listed, changes, err := r.git.staged(index, r.checkout.GitDir, r.head, matters)
	if err != nil {
		return Result{}, err
	}
	for _, c := range append(changes, listed.unmerged...) {
		report(c, "index")
	}
	if err := r.checkTracked(listed, rules, found); err != nil {
		return Result{}, err
	}
	untracked, err := r.untracked()
	for _, path := range untracked {
		if nested, ok := strings.CutSuffix(path, "/"); ok {
			found.notice(filepath.Join(root, nested, ".git"), "work tree", "nested repository; git would run its hooks and obey its config")
			report(change{path: nested, to: version{mode: modeFile}}, "work tree")
		} else if matters(path, modeLink) {
			report(change{path: path, to: readFile(filepath.Join(root, path), r.checkout.SHA256).version}, "work tree")
		}
	}
	return found.done(), err
}

func (r *Review) checkCommits(report func(change, string)) error {
	if r.head == r.base || r.head == "" {
		return nil
	}
	fork, err := r.git.run(nil, "merge-base", r.base, r.head)
	if err != nil {
		return errors.New("HEAD and the base share no history here; in a shallow clone, fetch more (`git fetch --unshallow`)")
	}
	order, _, err := r.git.commits([]string{r.head}, []string{r.base})
	if err != nil {
		return err
	}
	changes, err := r.git.diff(order)
	if err != nil {
		return err
	}
	introduced := map[change]bool{}
	for _, c := range slices.Backward(changes) {
		introduced[change{path: c.path, to: c.to}] = true
		report(c.change, fmt.Sprintf("commit %.10s", c.commit))
	}
	// A merge that keeps one parent's version differs from no parent, and still undoes the other's change.
	overall, err := r.git.diff([]string{r.head + " " + strings.TrimSpace(fork)})
	for _, c := range overall {
		if !introduced[change{path: c.path, to: c.to}] {
			report(c.change, "HEAD")
		}
	}
	return err
}

// checkTracked reads the files themselves, because the index can be told to overlook them.
func (r *Review) checkTracked(staged listing, rules rules, found *findings) error {
	same := func(now file, want version) bool {
		return now.holds(want) || r.checkout.IgnoresMode && now.hasContent(want)
	}
	differing := map[string]file{}
	var asked []string
	for path, want := range staged.files {
		if want.mode == modeGitlink || !filepath.IsLocal(path) {
			continue
		}
		now := readFile(filepath.Join(r.checkout.Root, path), r.checkout.SHA256)
		if same(now, want) || now.absent() && staged.sparse[path] {
			continue
		}
		if differing[path] = now; !now.absent() && len(asked) < maxConverted && askable(path) {
			asked = append(asked, path)
		}
	}
	// Attributes come from the base, as the rules do.
	conversions, err := r.git.conversions(asked, func(name string) []byte {
		content, _, _ := r.ReadBase(name)
		return content
	})
	for path, now := range differing {
		c, full := change{path, staged.files[path], now.version}, filepath.Join(r.checkout.Root, path)
		if !rules.guards(r.checkout.Root, c) || same(r.git.stored(now, conversions[path], c.from), c.from) {
			continue
		}
		reason := c.verb() + "; " + rules.reason(full)
		if doubt := conversions[path].doubt(); doubt != "" {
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
	if err := r.git.write("info/exclude", excludes.String()); err != nil {
		return nil, err
	}
	inTree := r.git.with("GIT_INDEX_FILE="+r.git.dir+"/index-now", "GIT_WORK_TREE="+r.checkout.Root)
	out, err := inTree.run(nil, "-C", r.checkout.Root, "ls-files", "--others", "--exclude-standard", "-z")
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}
