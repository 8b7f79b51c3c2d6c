// Package gitrepo finds a project's git folders, and the files from which git would
// run commands or read config. It runs on every launch, so it starts no process,
// walks no work tree and leaves the index alone. All that it reads is untrusted.
package gitrepo

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
)

// maxCheckouts bounds the work that a made-up repository can cause at launch.
const maxCheckouts = 2000

// Repo is what git means for one project.
type Repo struct {
	// GitDirs are the git folders outside the project that are proven to be its own.
	GitDirs   []string
	Protected []policy.Protected
	// Checkouts start with the project's own. There are none if it has no usable `.git`.
	Checkouts []Checkout
	// Withheld are folders that git will want and that nothing proves it should have.
	Withheld []Withheld
	// Excludes is the user's own ignore file.
	Excludes string
}

// AddTo tells a plan's facts about the repository.
func (r *Repo) AddTo(facts *policy.Facts) {
	facts.GitDirs, facts.Protected = r.GitDirs, append(facts.Protected, r.Protected...)
	for _, c := range r.Checkouts {
		if c.CommonDir == r.Checkouts[0].CommonDir && c.WorkTree != c.Root && c.WorkTree != facts.Project && abspath.Within(facts.Project, c.WorkTree) {
			facts.Worktrees = append(facts.Worktrees, c.WorkTree)
		}
	}
}

// Checkout is one HEAD and index: of the project, another worktree or a submodule.
type Checkout struct {
	// GitDir holds HEAD and the index, and CommonDir the objects and shared refs.
	GitDir, CommonDir string
	// WorkTree is "" if there is none.
	WorkTree string
	// Root is where this checkout's files would lie if they were checked out in the
	// project, and so where rules judge them. It is "" if they would lie elsewhere.
	Root   string
	SHA256 bool
	// RefStorage is extensions.refStorage.
	RefStorage string
	// IgnoresMode is core.fileMode turned off.
	IgnoresMode bool
}

// Withheld is a folder that was not granted, with advice for the person.
type Withheld struct{ Path, Advice string }

type inspection struct {
	project, home string
	env           environ.Env
	repo          Repo
	links         linkTable
	configs       map[string][]Setting
	protected     map[string]bool
	visited       map[string]bool
	shared        []Setting
	folders       int
	err           error
}

func newInspection(project, home string, hostEnv []string) *inspection {
	return &inspection{
		project: project, home: home, env: hostEnv, links: linkTable{},
		configs: map[string][]Setting{}, protected: map[string]bool{}, visited: map[string]bool{},
	}
}

// Inspect takes real paths. It returns nil if git has no bearing on the project.
func Inspect(project, home string, hostEnv []string) (*Repo, error) {
	in := newInspection(project, home, hostEnv)
	in.shared = in.sharedSettings()
	in.inspectProject()
	in.inspectEnclosing()
	if in.err != nil {
		return nil, fmt.Errorf("cannot tell what git would run in %s: %w", project, in.err)
	}
	inProject := func(p policy.Protected) bool { return abspath.Within(project, p.Path) }
	if len(in.repo.Checkouts)+len(in.repo.Withheld) == 0 && !slices.ContainsFunc(in.repo.Protected, inProject) {
		return nil, nil
	}
	return &in.repo, nil
}

func (in *inspection) inspectProject() {
	c, ok := in.follow(in.project)
	if !ok {
		// A broken repository must not be a way to hooks that a repair would bring to life.
		if c.GitDir != "" && abspath.Within(in.project, c.GitDir) {
			in.protectGitDir(c)
		}
		// The project may be a bare repository, or the folder that holds one's worktrees.
		if exists(in.project+"/HEAD") && isFolder(in.project+"/objects") {
			in.addRepository(in.checkoutAt(in.project))
		}
		return
	}
	if !abspath.Within(in.project, c.GitDir) || !abspath.Within(in.project, c.CommonDir) {
		if !in.belongs(c) {
			in.withhold(c)
			in.protectGitDir(c)
			return
		}
		in.repo.GitDirs = []string{c.CommonDir}
	}
	c.Root = in.project
	if named := in.configuredWorkTree(c.GitDir); named != "" && abspath.Within(in.project, named) {
		c.WorkTree, c.Root = named, named
	}
	in.addRepository(c)
}

// inspectEnclosing protects what the repositories around the project would run from it.
func (in *inspection) inspectEnclosing() {
	for dir := in.project; dir != "/"; {
		if dir = filepath.Dir(dir); !exists(filepath.Join(dir, ".git")) {
			continue
		}
		if c, ok := in.follow(dir); ok {
			in.protectGitDir(c)
		}
	}
}

// addRepository adds a checkout, the other worktrees of its repository, and all their submodules.
func (in *inspection) addRepository(c Checkout) {
	if !in.addCheckout(c) {
		return
	}
	if c.GitDir != c.CommonDir {
		main := in.checkoutAt(c.CommonDir)
		main.Root, main.WorkTree = c.Root, in.configuredWorkTree(c.CommonDir)
		if main.WorkTree == "" && filepath.Base(c.CommonDir) == ".git" {
			main.WorkTree = filepath.Dir(c.CommonDir)
		}
		in.addCheckout(main)
	}
	in.noteAlternates(c.CommonDir)
	for _, gitDir := range in.subfolders(c.CommonDir + "/worktrees") {
		linked := c
		linked.GitDir, linked.WorkTree = gitDir, in.linkedWorkTree(gitDir)
		if target, ok := readPointer(linked.WorkTree+"/.git", "gitdir: ", linked.WorkTree); !ok || in.links.real(target) != gitDir {
			linked.WorkTree = ""
		}
		if in.addCheckout(linked) && linked.WorkTree != "" {
			in.protect(linked.WorkTree+"/.git", "points to a git folder")
			if abspath.Within(c.CommonDir, linked.WorkTree) && !abspath.Within(in.project, linked.WorkTree) {
				in.protect(linked.WorkTree, "another worktree, kept in the git folder")
			}
		}
	}
}

func (in *inspection) addCheckout(c Checkout) bool {
	if in.visited[c.GitDir] || in.err != nil {
		return false
	}
	in.visited[c.GitDir] = true
	in.repo.Checkouts = append(in.repo.Checkouts, c)
	in.protectGitDir(c)
	if c.WorkTree != "" && abspath.Within(in.project, c.WorkTree) {
		in.addDeclaredSubmodules(c)
	}
	in.addStoredSubmodules(c.GitDir + "/modules")
	return true
}

func (in *inspection) addDeclaredSubmodules(parent Checkout) {
	in.protect(parent.WorkTree+"/.gitmodules", "says where submodules come from")
	for _, s := range in.read(parent.WorkTree + "/.gitmodules") {
		if s.Section != "submodule" || s.Key != "path" || !filepath.IsLocal(s.Value) || !filepath.IsLocal(s.Subsection) || !in.spend() {
			continue
		}
		workTree := in.links.real(filepath.Join(parent.WorkTree, s.Value))
		if workTree == parent.WorkTree || !abspath.Within(parent.WorkTree, workTree) {
			continue
		}
		c, ok := in.follow(workTree)
		switch {
		case !ok:
			// `git submodule update` adopts whatever it finds in these places.
			in.protect(workTree+"/.git", "points to a git folder")
			for _, stored := range in.submoduleStores(parent, s.Subsection) {
				in.protectGitDir(Checkout{GitDir: stored, CommonDir: stored, WorkTree: workTree})
			}
		case in.granted(c.GitDir) && in.granted(c.CommonDir):
			c.Root = workTree
			in.addRepository(c)
		default:
			in.protectGitDir(c)
		}
	}
}

// submoduleStores are the places where git would keep a submodule's git folder.
func (in *inspection) submoduleStores(parent Checkout, name string) []string {
	stores := []string{filepath.Join(parent.GitDir, "modules", name)}
	for _, s := range in.read(parent.CommonDir + "/config") {
		if s.Section == "submodule" && s.Subsection == name && s.Key == "gitdir" && s.Value != "" {
			stores = append(stores, under(parent.WorkTree, s.Value))
		}
	}
	return stores
}

// addStoredSubmodules finds those of other branches and worktrees. Their names may have slashes.
func (in *inspection) addStoredSubmodules(dir string) {
	for _, gitDir := range in.subfolders(dir) {
		if !exists(gitDir+"/HEAD") && !exists(gitDir+"/config") {
			in.addStoredSubmodules(gitDir)
			continue
		}
		c := in.checkoutAt(gitDir)
		if !in.granted(c.CommonDir) {
			in.protectGitDir(c)
			continue
		}
		if c.WorkTree = in.configuredWorkTree(gitDir); c.WorkTree != "" && abspath.Within(in.project, c.WorkTree) {
			c.Root = c.WorkTree
			if exists(c.WorkTree + "/.git") {
				in.follow(c.WorkTree)
			}
		}
		in.addRepository(c)
	}
}

func (in *inspection) granted(path string) bool {
	return abspath.Within(in.project, path) || abspath.WithinAny(in.repo.GitDirs, path)
}

func (in *inspection) subfolders(dir string) []string {
	entries, _, err := List(dir, maxCheckouts+1)
	if err != nil && !Absent(err) {
		in.fail(err)
	}
	var folders []string
	for _, entry := range entries {
		if path := dir + "/" + entry.Name(); in.spend() && isFolder(path) {
			in.protectLinks(path, "a link to a git folder")
			folders = append(folders, in.links.real(path))
		}
	}
	slices.Sort(folders)
	return folders
}

func (in *inspection) spend() bool {
	if in.folders++; in.folders > maxCheckouts {
		in.fail(fmt.Errorf("it has over %d worktrees and submodules; `git worktree prune` removes stale ones", maxCheckouts))
	}
	return in.err == nil
}

func (in *inspection) fail(err error) {
	if in.err == nil {
		in.err = err
	}
}

func (in *inspection) protectGitDir(c Checkout) {
	in.protectHooks(c.CommonDir+"/hooks", "git hooks")
	in.protect(c.CommonDir+"/objects/info/alternates", "says where git borrows objects")
	in.protect(c.GitDir+"/commondir", "says where git's config and hooks are")
	if c.GitDir != c.CommonDir {
		in.protect(c.GitDir+"/gitdir", "says which worktree a git folder is for")
	}
	settings := slices.Concat(in.shared, in.include(c.CommonDir+"/config"), in.include(c.GitDir+"/config.worktree"))
	// Commands run at the top of the work tree, and in the git folder when there is none.
	dir := c.WorkTree
	if dir == "" {
		dir = c.GitDir
	}
	in.protectCommands(settings, dir)
	if excludes := lastValue(settings, "core", "excludesfile"); excludes != "" && c.WorkTree == in.project {
		in.repo.Excludes = in.expand(excludes, dir)
	}
}

// protect covers a path under its real name, and the links that lead there.
func (in *inspection) protect(path, reason string) {
	in.add(in.protectLinks(path, reason), reason)
}

func (in *inspection) protectLinks(path, reason string) (real string) {
	real, links := in.links.resolve(path)
	for _, link := range links {
		in.add(link, reason)
	}
	return real
}

func (in *inspection) add(path, reason string) {
	// Config often names /dev/null, and no file that git runs is the project or above it.
	device := abspath.Within("/dev", path) && !abspath.Within("/dev/shm", path)
	if in.protected[path] || device || abspath.Within(path, in.project) || strings.ContainsRune(path, 0) {
		return
	}
	in.protected[path] = true
	in.repo.Protected = append(in.repo.Protected, policy.Protected{Path: path, Reason: reason})
}
