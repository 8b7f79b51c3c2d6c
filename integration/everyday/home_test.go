//go:build integration

package everyday

import (
	"path/filepath"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// hold starts a sandbox that runs first, waits for resume, and then runs second.
func hold(w *rig.World, name, first, second string, flags ...string) (resume func() rig.Result) {
	wait := w.Start(w.ShCommand(first+"\ntouch "+name+".ready; until test -e "+name+".go; do sleep 0.02; done\n"+second, flags...))
	w.AwaitFile(name + ".ready")
	return func() rig.Result {
		w.Write(name+".go", "")
		return wait()
	}
}

func privateHome(w *rig.World) string {
	homes, _ := filepath.Glob(w.Path("~/.local/state/paddock/projects/*/home"))
	if len(homes) != 1 {
		w.TB.Fatalf("the private homes are %q", homes)
	}
	return homes[0]
}

func TestHomeIsPrivateAndAgreesWithPasswd(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.bashrc", "SECRET")
		w.Write("~/.ssh/id", "SECRET")
		result := w.Sh(`test "$(getent passwd "$(id -u)" | cut -d: -f6)" = "$HOME" && echo "$HOME" && cat ~/.bashrc ~/.ssh/id; echo mine > ~/.bashrc`).OK().Hides("SECRET")
		want := privateHome(w)
		if w.Namespaces() {
			want = w.Home
		}
		if result.Stdout != want+"\n" || w.Read("~/.bashrc") != "SECRET" || w.Read(privateHome(w)+"/.bashrc") != "mine\n" {
			t.Errorf("HOME should be private, at %s: %v", want, result)
		}
		w.Sh("cat ~/.bashrc; paddock why write ~/.bashrc").OK().Prints("mine", "private")
		w.Paddock("probe", w.Path("~/.bashrc"), w.Path("~/new")).Prints("denied").Hides("writable")
		if w.Exists("~/new") || w.Exists(privateHome(w)+"/new") {
			t.Error("the probe left a file")
		}
	})
}

// Earlier releases had HOME at /run/paddock/home, and linked the host's downloads into it.
func TestAnEarlierPrivateHomeCarriesOver(t *testing.T) {
	w := rig.New(t)
	w.Sh("true").OK()
	home := privateHome(w)
	w.Write("~/.cargo/registry/cache/hosts.crate", "the host's")
	w.Symlink(w.Path("~/.cargo/registry/cache/hosts.crate"), home+"/.cargo/registry/cache/hosts.crate")
	w.Write(home+"/.cargo/registry/cache/own.crate", "downloaded")
	w.Write(home+"/notes/today", "noted")
	w.Mkdir("~/notes")
	w.Sh("cat ~/.cargo/registry/cache/* /run/paddock/home/notes/today && echo more >> ~/notes/today").OK().Prints("the host's", "downloaded", "noted")
}

func TestLinksLeftInThePrivateHomeMoveNoMount(t *testing.T) {
	w := rig.New(t)
	w.Sh("ln -s " + w.Project + " ~/.m2; ln -s " + w.Outside + " ~/data; echo kept > ~/.nvm").OK()
	w.Write("~/.m2/repository/a.jar", "jar")
	w.Write("~/data/table", "rows")
	w.Write("~/.nvm/nvm.sh", "nvm")
	w.Sh("cat ~/.m2/repository/a.jar ~/data/table ~/.nvm/nvm.sh ~/.nvm.moved-1", "--allow-read", w.Path("~/data")).OK().Prints("jarrowsnvmkept")
	if w.Exists("repository") {
		t.Error("a mount point was made in the project")
	}
}

func TestAGrantInHomeCannotBeMovedOutOfItsRules(t *testing.T) {
	w := rig.New(t)
	w.Write("~/.tool/data/kept", "kept")
	w.Policy("write.allow = ['~/.tool/data']\nwrite.deny = ['~/.tool/data/kept']")
	resume := hold(w, "a", "mv ~/.tool ~/.early; echo new > ~/.tool/data/new", "test -e ~/.late/data/kept && echo moved; echo changed > ~/.late/data/kept")
	// Another run shares the HOME, and has nothing mounted there.
	w.Policy("")
	w.Sh("mv ~/.tool ~/.late").OK()
	resume().Prints("moved").Says("busy", "Permission denied")
	if w.Read("~/.tool/data/kept") != "kept" || w.Read("~/.tool/data/new") != "new\n" {
		t.Error("the rules did not hold")
	}
}

func TestRunsAtTheSameTimeShareNoDamageToACache(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.m2/repository/group/a.jar", "host\n")
		unchanged := staysUnchanged(t, w, "~/.m2")
		const cache = "c=~/.m2/repository/group; "
		resume := hold(w, "a", cache+"echo first > $c/first.jar", "cat $c/a.jar $c/first.jar; echo changed >> $c/a.jar")
		w.Sh(cache + "echo second > $c/second.jar && cat $c/a.jar $c/second.jar").OK().Prints("host\nsecond\n")
		resume().OK().Prints("host\nfirst\n")
		unchanged()
		w.Write("~/.m2/repository/group/later.jar", "later\n")
		w.Sh(cache + "cat $c/first.jar $c/later.jar; ls " + w.Path("~/.m2/repository/group")).OK().Prints("first\nlater\na.jar\nfirst.jar\n")
	})
}

func TestAReadDenyHoldsInACache(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("~/modules/corp/code", "SECRET")
		w.Write("~/modules/public/code", "public")
		w.Setenv("GOMODCACHE", w.Path("~/modules"))
		script := "cat ~/go/pkg/mod/*/code " + w.Path("~/modules/corp/code")
		w.Policy("read.deny = ['~/modules/corp']")
		w.Sh(script).Prints("public").Hides("SECRET")
		w.Policy("")
		w.Sh(script).OK().Prints("SECRET")
	})
}

func TestAPolicyAddsACacheOfItsOwn(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.cache/zig/fetched", "by the host\n")
		unchanged := staysUnchanged(t, w, "~/.cache/zig")
		const use = "cat ~/.cache/zig/fetched && echo inside | tee ~/.cache/zig/added >> ~/.cache/zig/fetched"
		w.Sh(use).Exits(1).Says("No such file")

		w.Write("paddock.toml", "caches = ['~/.cache/zig']")
		w.Sh(use).Exits(125).Says("caches", "paddock trust")
		w.Paddock("trust").OK()
		w.Sh(use).OK().Prints("by the host")
		w.Sh("cat ~/.cache/zig/added").OK().Prints("inside")
		unchanged()

		w.Write("paddock.toml", "caches = ['zig']")
		w.Sh("true").Exits(125).Says("paddock.toml:1", "not a cache of the host's")
	})
}

func TestClearingACacheLastsForOneRun(t *testing.T) {
	w := rig.New(t)
	w.Write("~/.m2/repository/a/old.jar", "old\n")
	w.Write("~/.m2/repository/b/old.jar", "old\n")
	w.Sh("cd ~/.m2/repository; rm -r *; mkdir a; echo own > a/own.jar; cat */*.jar").OK().Prints("own").Hides("old")
	w.Write("~/.m2/repository/a/later.jar", "later\n")
	w.Sh("cat ~/.m2/repository/*/*.jar").OK().Prints("later\nold\nown\nold\n")
}

func TestACacheShowsNoTokenAndNoBuildOfAnotherProject(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		files := []string{"~/.cache/pre-commit/repo1/.git/config", "~/.cache/pre-commit/db.db", "~/.cache/uv/archive-v0/local/lib.py"}
		for _, file := range files {
			w.Write(file, "url = https://me:SECRET@git.test/hooks\n")
		}
		w.Symlink("../../../../archive-v0/local", "~/.cache/uv/sdists-v9/path/hash/revision/lib-1-py3-none-any")
		w.Write("~/.cache/uv/archive-v0/fetched/lib.py", "public")
		w.Sh("cat ~/.cache/uv/archive-v0/fetched/lib.py").OK().Prints("public")
		hidesSecrets(w, files...)
	})
}
