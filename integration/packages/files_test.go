//go:build integration

package packages_test

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestChecksumsCoverEveryFile(t *testing.T) {
	w := rig.New(t, rig.AsRoot)
	dir := filepath.Dir(released(t, "SHA256SUMS"))
	result := w.Native("cd " + rig.Quote(dir) + " && sha256sum --check --strict SHA256SUMS").OK()
	entries, err := os.ReadDir(dir)
	rig.Must(t, err)
	for _, entry := range entries {
		if entry.Name() != "SHA256SUMS" {
			result.Prints(entry.Name() + ": OK")
		}
	}
}

func wantStatic(t *testing.T, path string) elf.Machine {
	t.Helper()
	file, err := elf.Open(path)
	rig.Must(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Errorf("%s is not static", path)
	}
	return file.Machine
}

func TestTheArm64BinaryIsStaticAndStamped(t *testing.T) {
	path := released(t, "paddock-*-linux-arm64")
	if machine := wantStatic(t, path); machine != elf.EM_AARCH64 {
		t.Errorf("built for %v", machine)
	}
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	if !strings.Contains(string(content), head(t)) {
		t.Error("the binary does not hold the commit")
	}
}

func TestTheTarball(t *testing.T) {
	w := newUser(t)
	w.Native("mkdir ~/opt && tar -C ~/opt --strip-components=1 -xzf " + rig.Quote(copyIn(w, released(t, "*.tar.gz")))).OK()
	w.Setenv("PATH", w.Path("~/opt/bin")+":"+w.Getenv("PATH"))
	wantStatic(t, w.Path("~/opt/bin/paddock"))
	w.Native("cd ~/opt/share/paddock && test -x ci/run-agent && cat paddock.schema.json apparmor/paddock").OK().Prints(`"$schema"`, "userns,")
	w.Native("cd ~/opt/share && cat paddock/kubernetes/* doc/paddock/SECURITY.md doc/paddock/docs/install.md").OK().Prints("RuntimeClass", "## Promises", "# Installing")

	notices := w.Read("~/opt/share/doc/paddock/THIRD-PARTY-NOTICES")
	for _, program := range []string{"paddock", "paddock-oci"} {
		w.Native(program + " --version").OK().Prints("commit: " + head(t))
		w.Native("cd ~/opt/share && bash -n bash-completion/completions/"+program+" && cat zsh/*/_"+program+" fish/*/"+program+".fish").
			OK().Prints("#compdef "+program+"\n", "complete -c "+program+" ")
		everyVerbHasAPage(w, program)

		info, err := buildinfo.ReadFile(w.Path("~/opt/bin/" + program))
		rig.Must(t, err)
		for _, dep := range info.Deps {
			if !strings.Contains(notices, "= "+dep.Path+" "+dep.Version+" =") {
				t.Errorf("no notice for %s", dep.Path)
			}
			if strings.Contains(dep.Path, "md2man") {
				t.Errorf("%s links the generator of its man pages", program)
			}
		}
	}
	doesTheMainJob(w, w.Path("~/opt/bin/paddock"), "codex")
}

func everyVerbHasAPage(w *rig.World, program string) {
	rig.Need(w.TB, "man")
	w.Native("man -M ~/opt/share/man "+program).OK().Prints("SYNOPSIS", "--version")
	pages := 0
	for line := range strings.Lines(w.Native(program + " __complete ''").OK().Stdout) {
		if verb, _, ok := strings.Cut(line, "\t"); ok && verb != "help" && verb != "completion" {
			w.Native("zcat ~/opt/share/man/man1/" + program + "-" + verb + ".1.gz").OK().Prints(program + " " + verb)
			pages++
		}
	}
	if pages < 10 {
		w.TB.Errorf("%s lists only %d verbs", program, pages)
	}
}

func TestThePackagingScriptsPassShellcheck(t *testing.T) {
	w := rig.New(t, rig.AsRoot)
	rig.Need(t, "shellcheck")
	dir, err := filepath.Abs(filepath.Join(checkout, "packaging"))
	rig.Must(t, err)
	w.Native("cd " + rig.Quote(dir) + " && shellcheck build notices version deb/postinst deb/prerm").OK()
}

func TestTheReleaseNameFollowsTheTags(t *testing.T) {
	w := rig.New(t)
	script, err := os.ReadFile(filepath.Join(checkout, "packaging", "version"))
	rig.Must(t, err)
	w.Write("packaging/version", string(script))
	const release = "packaging/version release"
	w.Native(release).OK().Prints("0.0.0\n")
	w.Git()
	w.Native(release).OK().Prints("0.0.0+1.g")
	w.Native("git tag v1.2.0-rc1 && " + release).OK().Prints("1.2.0~rc1\n")
	w.Native("git commit -q --allow-empty -m next && " + release).OK().Prints("1.2.0~rc1+1.g").Hides("dirty")
	w.Native("touch new && packaging/version ldflags").OK().Prints("+dirty ", "-dirty\n")
}
