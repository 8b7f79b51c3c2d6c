package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitrepo"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/state"
)

// host is a made-up HOME. In its paths and texts, ~ stands for that HOME.
type host struct {
	t             testing.TB
	home, private string
	// caches are the policy's own rows.
	caches []string
}

// newHost makes files ("name" or "name: content") and links ("name -> target").
func newHost(t testing.TB, entries ...string) *host {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	h := &host{t: t, home: filepath.Join(dir, "home"), private: filepath.Join(dir, "private")}
	h.add(append(entries, "project/README", "../private/.keep", ".ssh/id: KEY")...)
	return h
}

func (h *host) add(entries ...string) {
	h.t.Helper()
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		name, content, _ := strings.Cut(name, ": ")
		path := filepath.Join(h.home, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil && isLink {
			err = os.Symlink(strings.Replace(target, "~", h.home, 1), path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o755)
		}
		if err != nil {
			h.t.Fatal(err)
		}
	}
}

func (h *host) discover(env ...string) Needs {
	for i := range env {
		env[i] = strings.ReplaceAll(env[i], "~", h.home)
	}
	return Discover(env, h.home, h.home+"/project", state.Layout{Home: state.Place{Host: h.private, Inside: "/inside"}}, h.caches)
}

func (h *host) prepare(env ...string) {
	h.t.Helper()
	needs := h.discover(env...)
	home := Home{Place: state.Place{Host: h.private, Inside: h.home}, Caches: needs.Caches, Covered: func(string) bool { return false }}
	if err := needs.Prepare(home); err != nil {
		h.t.Fatal(err)
	}
}

// short lists the paths below HOME, from there.
func (h *host) short(paths []string) string {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return abspath.WithinAny(systemDirs, path) })
	return strings.ReplaceAll(strings.Join(paths, " "), h.home+"/", "")
}

func (h *host) seeded(name string) string {
	content, _ := os.ReadFile(filepath.Join(h.private, name))
	return strings.ReplaceAll(string(content), h.home, "~")
}

func TestLayouts(t *testing.T) {
	for _, test := range []struct {
		name, path, want string
		entries          []string
	}{
		{"nvm", "~/.nvm/versions/node/v1/bin", ".nvm", []string{".nvm/.git/HEAD", ".nvm/versions/node/v1/bin/node"}},
		{"fnm", "~/.local/state/fnm_multishells/1/bin", ".local/share/fnm", []string{
			".local/share/fnm/node-versions/v1/installation/bin/node", ".local/state/fnm_multishells/1 -> ~/.local/share/fnm/node-versions/v1/installation"}},
		{"pyenv", "~/.pyenv/shims", ".pyenv", []string{".pyenv/shims/python"}},
		{"mise", "~/.local/share/mise/shims", ".local/share/mise/installs .local/share/mise/shims", []string{
			".local/share/mise/shims/go", ".local/share/mise/installs/go/1/go", ".local/share/other/token"}},
		{"rustup", "~/.cargo/bin", ".cargo/bin .rustup", []string{
			".cargo/bin/cargo", ".cargo/credentials.toml", ".cargo/registry/cache/r/a.crate", ".rustup/settings.toml"}},
		{"go", "~/sdk/go1/bin:~/go/bin", "go/bin sdk/go1", []string{
			"sdk/go1/bin/go", "sdk/go1/VERSION", "sdk/go1/pkg/x", "sdk/go1/src/x", "go/bin/gopls", "go/src/private/x", "go/pkg/mod/cache/download/x", "go/pkg/mod/cache/vcs/x"}},
		{"conda", "~/miniconda3/condabin", "miniconda3", []string{"miniconda3/condabin/conda", "miniconda3/conda-meta/history"}},
		{"sdkman", "~/.sdkman/candidates/java/current/bin", ".sdkman/candidates", []string{
			".sdkman/candidates/java/17/bin/java", ".sdkman/candidates/java/current -> 17", ".sdkman/etc/config"}},
		{"homebrew", "~/brew/bin", "brew/Cellar brew/bin", []string{"brew/Cellar/a/1/bin/a", "brew/bin/a -> ../Cellar/a/1/bin/a", "brew/var/db", "brew/.git/HEAD"}},
		{"profile behind links", "~/.nix-profile/bin", ".store/env/bin", []string{
			".store/env/bin/a", ".local/state/nix/profile -> ~/.store/env", ".nix-profile -> .local/state/nix/profile"}},
		{"links in ~/.local/bin", "~/.local/bin", ".local/bin .local/share/app/1 .local/share/pipx/venvs/black .npm-global/lib/node_modules pythons/3/bin pythons/3/lib", []string{
			".local/bin/black -> ~/.local/share/pipx/venvs/black/bin/black", ".local/share/pipx/venvs/black/bin/black", ".local/share/pipx/venvs/black/pyvenv.cfg",
			".local/share/pipx/venvs/black/bin/python -> ~/pythons/3/bin/python", "pythons/3/bin/python", "pythons/3/lib/os.py",
			".local/bin/app -> ../share/app/1", ".local/share/app/1", ".local/share/app/auth.json",
			".local/bin/tsc -> ~/.npm-global/lib/node_modules/ts/bin/tsc", ".npm-global/lib/node_modules/ts/bin/tsc",
			".local/bin/key -> ~/.ssh/id", ".local/bin/folder -> ~/project/.."}},
		{"~/bin", "~/bin", "bin", []string{"bin/a", "lib/notes"}},
		{"another project", "~/other/bin", "other/bin", []string{"other/bin/a", "other/lib/source", "other/.git/HEAD", "other/pyvenv.cfg"}},
		{"too broad", "/:/tmp:~:~/..:~/.config:~/.local:~/.local/share:~/.cargo:~/.ssh:~/.link", "", []string{".config/a", ".local/share/a", ".cargo/a", ".link -> ."}},
		{"relative, or in the project", ".:bin:../tools::~/project/bin:~/project/link:~/.into", "", []string{
			"tools/a", "project/bin/a", "project/link -> ../tools", ".into -> project/link"}},
		{"links that another project's sandbox may have made", "~/other/.bin:~/other/bin:~/.hidden/checkout/bin:~/../private/bin", "other/bin", []string{
			"tools/a", "other/.git/HEAD", "other/.bin -> ../tools", "other/bin/a -> ~/tools/a",
			".hidden/checkout/.git/HEAD", ".hidden/checkout/bin -> ~/tools", "../private/bin -> ~/tools"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHost(t, test.entries...)
			if got := h.short(h.discover("PATH=" + test.path).Read); got != test.want {
				t.Errorf("shows %q, want %q", got, test.want)
			}
		})
	}
}

func TestVariablesCannotOpenHome(t *testing.T) {
	h := newHost(t, ".config/a")
	needs := h.discover("NVM_DIR=~", "GOROOT=~", "VIRTUAL_ENV=~/.ssh", "PYENV_ROOT=~/.config", "RUSTUP_HOME=/")
	if len(needs.Read) > 0 || strings.Contains(strings.Join(needs.Env, " "), h.home) {
		t.Errorf("got %+v", needs)
	}
}

func TestPathKeepsItsOrderAndReachesHiddenLinks(t *testing.T) {
	h := newHost(t, "bin/app -> ~/.app/current/run", ".app/current -> 1", ".app/1/run", ".tools -> tools", "tools/a", "project/.bin/a")
	if got, want := h.short(h.discover("PATH=~/project/.bin:~/missing:~/.tools:rel:~/bin:~/tools").Path), "project/.bin tools rel /inside/.paddock/bin/3 bin"; got != want {
		t.Errorf("PATH is %q, want %q", got, want)
	}
	h.prepare("PATH=~/bin")
	if target, _ := os.Readlink(h.private + "/.paddock/bin/0/app"); target != h.home+"/.app/1/run" {
		t.Errorf("the shortcut leads to %q", target)
	}
}

func TestCredentialsInsideAToolchainAreHidden(t *testing.T) {
	h := newHost(t, ".nvm/versions/node/v1/etc/npmrc: //r.example/:_authToken=x", ".nvm/versions/node/v2/etc/npmrc: fund=false",
		"venv/pyvenv.cfg", "venv/bin/python", "venv/pip.conf: [global]\nindex-url = https://u:p@r.example/")
	if got, want := h.short(h.discover("PATH=~/venv/bin").Secrets), ".nvm/versions/node/v1/etc/npmrc venv/pip.conf"; got != want {
		t.Errorf("hides %q, want %q", got, want)
	}
}

func TestSettingsArriveWithoutCredentials(t *testing.T) {
	h := newHost(t,
		".npmrc: \ufeffregistry=https://u:SECRET@npm.example/\r\n//npm.example/:_authToken=SECRET\r\n_auth=SECRET\r\nkey=SECRET\r\n",
		".config/pip/pip.conf: [global]\nindex-url = https://SECRET@pip.example/simple\nproxy = u:SECRET@p",
		".cargo/config.toml: [registries.a]\nindex = 'https://u:SECRET@cargo.example/'\ntoken = 'SECRET'\n[env]\nA = 'SECRET'",
		".config/go/env: GOPROXY=https://u:SECRET@go.example,direct\nGOAUTH=SECRET\n", "go/pkg/mod/cache/download/x",
		".local/share/mise/installs/x", ".config/mise/config.toml: [tools]\nnode = '22'\n[env]\nA = 'SECRET'",
		".gitconfig -> dotfiles/git", `dotfiles/git: [user]
	name = "A \"B\"" # comment
[credential]
	helper = "!echo SECRET"
[http]
	extraHeader = SECRET
[github]
	token = SECRET
[url "https://u:SECRET@git.example/"]
	insteadOf = a:
[url "ssh://git@git.example/"]
	insteadOf = b:
[alias]
	api = !curl -H 'Authorization: SECRET'
[commit]
	gpgSign
	template = ~/.ssh/id
[include]
	path = ~/.more
	path = ~/.gitconfig
[includeIf "gitdir:~/work/"]
	path = .work
`, ".more: [alias] st = status", ".work: [user]\nemail = w@example.com\n[sendemail]\nsmtpPass = SECRET")
	h.prepare()
	for name, want := range map[string][]string{
		".npmrc":                   {"registry=https://npm.example/\n"},
		".config/pip/pip.conf":     {"https://pip.example/simple"},
		".cargo/config.toml":       {"https://cargo.example/"},
		".config/go/env":           {"GOPROXY=https://go.example,direct\n"},
		".config/mise/config.toml": {"node = '22'"},
		".gitconfig":               {`name = "A \"B\""`, `st = "status"`, "ssh://git@git.example/", `[includeif "gitdir:~/work/"]`, "/inside/.paddock/git/1"},
		".paddock/git/1":           {"w@example.com"},
	} {
		got := h.seeded(name)
		for _, text := range want {
			if !strings.Contains(got, text) {
				t.Errorf("%s lacks %q:\n%s", name, text, got)
			}
		}
	}
	_ = filepath.WalkDir(h.private, func(path string, _ os.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), "SECRET") || string(content) == "KEY" || strings.Contains(string(content), "gpgsign") {
			t.Errorf("%s holds:\n%s", path, content)
		}
		return nil
	})
}

func TestGitSettingsInTheProjectGrantNothing(t *testing.T) {
	h := newHost(t, ".gitconfig -> project/gitconfig", "project/gitconfig: [core]\nhooksPath = ~/docs\nexcludesFile = ~/docs/diary", "docs/diary: SECRET")
	h.prepare()
	if got := h.seeded(".gitconfig"); len(h.discover().Read) > 0 || got != "[include]\n\tpath = \"~/project/gitconfig\"\n"+foregroundUpkeep {
		t.Errorf("shows %q with settings %q", h.discover().Read, got)
	}
}

func TestChangesInsideLastUntilTheHostsChange(t *testing.T) {
	h := newHost(t, ".gitconfig: [user]\nname = A")
	h.prepare()
	h.add("../private/.gitconfig: changed inside")
	if h.prepare(); h.seeded(".gitconfig") != "changed inside" {
		t.Errorf("got %q", h.seeded(".gitconfig"))
	}
	h.add(".gitconfig: [user]\nname = B")
	if h.prepare(); !strings.Contains(h.seeded(".gitconfig"), `"B"`) {
		t.Errorf("got %q", h.seeded(".gitconfig"))
	}
}

func TestRecordOfAnotherVersionIsIgnored(t *testing.T) {
	record, err := os.ReadFile("testdata/seeded-v1")
	if err != nil || parseRecord(string(record))[".gitconfig"] != "5d2f0c1b9a7e3344" {
		t.Errorf("read %v, %v", parseRecord(string(record)), err)
	}
	if got := parseRecord(strings.Replace(string(record), "version 1", "version 2", 1)); len(got) > 0 {
		t.Errorf("read %v", got)
	}
}

func TestFilesThatToolsFindAboveTheProject(t *testing.T) {
	h := newHost(t, ".python-version: 3", ".nvmrc -> .ssh/id", ".cargo/config.toml: [build]\nrustflags = ['-g']\n[net]\nretry = 1")
	if got := h.short(h.discover().Read); got != ".python-version" {
		t.Errorf("shows %q", got)
	}
}

func TestPrepareStaysInThePrivateHome(t *testing.T) {
	h := newHost(t, ".gitconfig: [user]\nname = A", ".config/git/ignore: *.o", "victim/file: untouched", ".npmrc: fund=false",
		"../private/.gitconfig -> ~/victim/file", "../private/.config -> ../home/victim", "../private/.paddock/keep")
	if err := syscall.Mkfifo(h.private+"/.paddock/seeded", 0o600); err != nil {
		t.Fatal(err)
	}
	h.prepare()
	if h.seeded("../home/victim/file") != "untouched" || len(list(h.home+"/victim", 9)) != 1 {
		t.Error("a planted link was followed")
	}
	if h.seeded(".config/git/ignore") != "*.o" || !strings.Contains(h.seeded(".gitconfig"), `"A"`) || h.seeded(".npmrc") == "" {
		t.Error("what was planted kept settings out")
	}
}

func TestGitsNewerSettingsAreKept(t *testing.T) {
	h := newHost(t, ".githooks/lint: #!/bin/sh", ".ignore: *.o", `.gitconfig: [hook "lint"]
	event = pre-commit
	command = ~/.githooks/lint --fast
[hook "report"]
	event = post-commit
	command = curl -H 'Authorization: SECRET'
[core]
	excludesFile = ":(optional)~/.ignore"
[blame]
	ignoreRevsFile = ":(optional).git-blame-ignore-revs"
[commit]
	template = ":(optional)~/.missing"
[trailer "by"]
	key = Reviewed-by
[sequence]
	editor = ed
[attr]
	tree = HEAD
`)
	h.prepare()
	got := h.seeded(".gitconfig")
	for _, want := range []string{`command = "'~/.githooks/lint' --fast"`, `command = "true"`, `excludesfile = "/inside/.paddock/git/1"`,
		`":(optional).git-blame-ignore-revs"`, "Reviewed-by", `editor = "ed"`, `tree = "HEAD"`} {
		if !strings.Contains(got, want) {
			t.Errorf("the copy lacks %q:\n%s", want, got)
		}
	}
	if read := h.short(h.discover().Read); read != ".githooks/lint" || strings.Contains(got, "SECRET") || strings.Contains(got, "template") {
		t.Errorf("shows %q with settings:\n%s", read, got)
	}
}

func TestRepositorysOwnSigningIsSwitchedOff(t *testing.T) {
	h := newHost(t, "project/.git: gitdir: ../main/.git/worktrees/w\n", "main/.git/worktrees/w/commondir: ../..\n", "main/.git/config: [commit]\ngpgSign = true")
	if got := environ.Env(h.discover().Env).Get("GIT_CONFIG_PARAMETERS"); !strings.Contains(got, "commit.gpgsign=false") {
		t.Errorf("got %q", got)
	}
}

func FuzzGitSettingsReadBack(f *testing.F) {
	f.Add("[a \"b\\\"c\"] d = \" e\\n\" f \\\n g ; h\n[i.J]\nk\n")
	f.Fuzz(func(t *testing.T, text string) {
		settings, _ := gitrepo.ParseConfig([]byte(text))
		for _, setting := range settings {
			if again, _ := gitrepo.ParseConfig([]byte(formatGit(setting))); setting.Section != "" && !slices.Equal(again, []gitrepo.Setting{setting}) {
				t.Fatalf("%q reads back as %q", setting, again)
			}
		}
	})
}

func BenchmarkDiscoverAndPrepare(b *testing.B) {
	h := newHost(b, ".nvm/versions/node/v1/bin/node", ".pyenv/shims/python", ".cargo/bin/cargo", ".rustup/a", ".cargo/registry/cache/r/a", ".cargo/registry/index/r/a",
		".local/bin/a -> ~/.local/share/a/a", ".local/share/a/a", "go/pkg/mod/cache/download/x", ".npm/_cacache/content-v2/a", ".gitconfig: [user]\nname = A")
	for b.Loop() {
		h.prepare("PATH=~/.nvm/versions/node/v1/bin:~/.pyenv/shims:~/.cargo/bin:~/.local/bin:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin")
	}
}
