package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/policy"
)

// tree makes files below a new folder. "-> TARGET" makes a link, "git" a git folder,
// and @ stands for the new folder.
func tree(tb testing.TB, files map[string]string) string {
	tb.Helper()
	root := linkTable{}.real(tb.TempDir())
	put := func(name, content string) {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		content = strings.ReplaceAll(content, "@", root)
		if target, ok := strings.CutPrefix(content, "-> "); ok && err == nil {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	for name, content := range files {
		if content == "git" {
			for _, part := range []string{"HEAD", "config", "objects/keep", "refs/keep"} {
				put(name+"/"+part, "")
			}
		}
	}
	for name, content := range files {
		if content != "git" {
			put(name, content)
		}
	}
	return root
}

func inspect(t *testing.T, root string, env ...string) *Repo {
	t.Helper()
	repo, err := Inspect(root+"/p", root+"/home", env)
	if err != nil || repo == nil {
		t.Fatalf("got %v, %v", repo, err)
	}
	return repo
}

func protects(repo *Repo, path string) bool {
	return slices.ContainsFunc(repo.Protected, func(p policy.Protected) bool { return abspath.Within(p.Path, path) })
}

func TestProtectsWhatConfigNames(t *testing.T) {
	root := tree(t, map[string]string{
		"p/.git": "git",
		"p/.git/config": "[include]\npath = ../shared.cfg\n[includeIf \"onbranch:x\"]\npath = ../absent.cfg\n" +
			"[core]\nhooksPath = /dev/null\nfsmonitor = tools/watch\n[alias]\nt = !go test ./src\nr = !./run.sh\n" +
			"[hook \"lint\"]\nevent = pre-commit\ncommand = tools/lint\n[alias \"y\"]\ncommand = !tools/y\n[submodule \"a/b\"]\ngitdir = .git/modules/a%2fb",
		"p/shared.cfg":            "[include]\npath = .git/config\npath = conf/deep.cfg\n[filter \"x\"]\nclean = sh clean.sh",
		"p/conf/deep.cfg":         "[diff \"x\"]\ntextconv = link/conv",
		"p/link":                  "-> real",
		"p/.git/hooks/pre-commit": "-> ../../scripts/pre-commit",
		"p/.gitmodules":           "[submodule \"a/b\"]\npath = vendor/b\n[submodule \"../../x\"]\npath = src",
		"p/.git/modules/old/one":  "git",
		"home/.gitconfig":         "-> ../p/dotfiles/gitconfig",
		"p/dotfiles/gitconfig":    "[core]\nhooksPath = .githooks",
	})
	repo := inspect(t, root, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=merge.x.driver", "GIT_CONFIG_VALUE_0=bin/merge %A")
	for path := range strings.FieldsSeq(`.git/config .git/config.worktree .git/commondir .git/hooks/x .git/objects/info/alternates
		shared.cfg absent.cfg conf/deep.cfg tools/watch run.sh clean.sh link real/conv scripts/pre-commit .githooks/x
		dotfiles/gitconfig bin/merge vendor/b/.git .git/modules/a/b/hooks/x .git/modules/old/one/config
		tools/lint tools/y .git/modules/a%2fb/hooks/x`) {
		if !protects(repo, root+"/p/"+path) {
			t.Errorf("%s is not protected", path)
		}
	}
	for _, path := range []string{root + "/p/src/x.go", root + "/p/.git/index", root + "/p/.git/refs/heads/x", root + "/p/real/other", "/dev/null"} {
		if protects(repo, path) {
			t.Errorf("%s is protected", path)
		}
	}
}

func TestHooksAtTheTopDoNotFreezeTheProject(t *testing.T) {
	root := tree(t, map[string]string{"p/.git": "git", "p/.git/config": "[core]\nhooksPath = ."})
	if repo := inspect(t, root); !protects(repo, root+"/p/pre-commit") || protects(repo, root+"/p/main.go") {
		t.Errorf("got %v", repo.Protected)
	}
}

func TestEnclosingRepositoryStillProtects(t *testing.T) {
	root := tree(t, map[string]string{".git": "git", ".git/config": "[core]\nhooksPath = p/hooks", "p/.git": "git"})
	if repo := inspect(t, root); !protects(repo, root+"/p/hooks/x") || len(repo.GitDirs) != 0 {
		t.Errorf("got %+v", repo)
	}
}

func TestOnlyALinkBackGrants(t *testing.T) {
	type files = map[string]string
	worktree := func(back, common string) files {
		return files{"p/.git": "gitdir: @/v/.git/worktrees/p\n", "v/.git": "git", "w/.git": "git",
			"v/.git/worktrees/p/HEAD": "", "v/.git/worktrees/p/gitdir": back, "v/.git/worktrees/p/commondir": common}
	}
	for name, c := range map[string]struct {
		files files
		grant string
	}{
		"linked worktree":     {worktree("@/p/.git\n", "../..\n"), "v/.git"},
		"relative worktree":   {worktree("../../../../p/.git\n", "../..\n"), "v/.git"},
		"submodule":           {files{"p/.git": "gitdir: ../m", "m": "git", "m/config": "[core]\nworktree = ../p"}, "m"},
		"link with back-link": {files{"p/.git": "-> ../m", "m": "git", "m/config": "[core]\nworktree = @/p"}, "m"},
		"another's worktree":  {files: worktree("@/q/.git\n", "../..\n")},
		"commondir elsewhere": {files: worktree("@/p/.git\n", "@/w/.git\n")},
		"another's .git":      {files: files{"p/.git": "gitdir: @/v/.git", "v/.git": "git"}},
		"link to another's":   {files: files{"p/.git": "-> ../v/.git", "v/.git": "git"}},
		"another's submodule": {files: files{"p/.git": "gitdir: ../m", "m": "git", "m/config": "[core]\nworktree = ../q"}},
		"bare repository":     {files: files{"p/.git": "gitdir: ../m", "m": "git", "m/config": "[core]\nbare = true"}},
		"own commondir":       {files: files{"p/.git": "git", "p/.git/commondir": "@/v/.git", "p/.git/gitdir": "@/p/.git", "v/.git": "git"}},
		"alternates":          {files: files{"p/.git": "git", "p/.git/objects/info/alternates": "@/v/.git/objects\n", "v/.git": "git"}},
		"HOME":                {files: files{"p/.git": "gitdir: ../home", "home": "git", "home/config": "[core]\nworktree = ../p"}},
		"link in worktrees": {files: files{"p/.git": "gitdir: p/worktrees/x", "p/p": "-> ../v/.git", "v/.git": "git",
			"v/.git/worktrees/x": "-> @/p/x", "p/x/HEAD": "", "p/x/gitdir": "@/p/.git", "p/x/commondir": "@/v/.git"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := tree(t, c.files)
			repo := inspect(t, root)
			if c.grant == "" && (len(repo.GitDirs) > 0 || len(repo.Withheld) == 0) {
				t.Errorf("granted %q, withheld %v", repo.GitDirs, repo.Withheld)
			}
			if dir := root + "/" + c.grant; c.grant != "" &&
				(!slices.Equal(repo.GitDirs, []string{dir}) || !protects(repo, dir+"/hooks/x") || !protects(repo, root+"/p/.git")) {
				t.Errorf("got %+v", repo)
			}
		})
	}
}

func TestOddFilesNeitherBlockNorPass(t *testing.T) {
	root := tree(t, map[string]string{"p/.git": "git", "p/.git/config": "[include]\npath = fifo\npath = loop", "p/.git/loop": "-> loop"})
	if err := unix.Mkfifo(root+"/p/.git/fifo", 0o644); err != nil {
		t.Fatal(err)
	}
	if !protects(inspect(t, root), root+"/p/.git/fifo") {
		t.Error("the FIFO is not protected")
	}
	if err := os.Truncate(root+"/p/.git/config", maxConfigBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Inspect(root+"/p", root+"/home", nil); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestPlantedRepositoryDoesNotChooseTheProject(t *testing.T) {
	root := tree(t, map[string]string{"p/.git": "git", "p/sub/.git": "git", "p/sub/deep/.git/empty": ""})
	planted, sub := Planted(root+"/state"), root+"/p/sub"
	check := func(dir, want string) {
		t.Helper()
		if got, err := planted.Project(dir); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", dir, got, err, want)
		}
	}
	check(sub+"/deep", sub)
	if err := planted.Record(sub, root+"/p"); err != nil {
		t.Fatal(err)
	}
	check(sub, "")
	check(root+"/p", root+"/p")
	if err := planted.Record(sub, sub); err != nil {
		t.Fatal(err)
	}
	check(sub, sub)
	check(sub+"/deep", "")
	fixture, _ := os.ReadFile("testdata/planted-v1.json")
	for content, want := range map[string]string{string(fixture): "--project", `{"version":2}`: "upgrade"} {
		_ = os.WriteFile(planted.file(sub), []byte(content), 0o600)
		if _, err := planted.Project(sub); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", content, err)
		}
	}
	if err := planted.Accept(sub); err != nil {
		t.Fatal(err)
	}
	check(sub+"/deep", sub)
}

func BenchmarkInspect(b *testing.B) {
	root := tree(b, map[string]string{"p/.git": "git", "home/.gitconfig": "[alias]\nl = !git log | head\n[core]\neditor = vi"})
	for b.Loop() {
		if _, err := Inspect(root+"/p", root+"/home", nil); err != nil {
			b.Fatal(err)
		}
	}
}
