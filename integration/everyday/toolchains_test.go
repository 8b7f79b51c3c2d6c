//go:build integration

package everyday

import (
	"path/filepath"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestNodeFromNvmInstallsOfflineAndFetchesWhenAllowed(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		const prefix = "~/.nvm/versions/node/v20.0.0"
		install(t, w, realProgram(t, "node"), prefix+"/bin/node")
		npm := filepath.Dir(filepath.Dir(realProgram(t, "npm")))
		install(t, w, npm, prefix+"/lib/node_modules/npm")
		// Debian's npm bundles no dependencies, and its node looks for them here.
		if shared := filepath.Dir(npm); filepath.Base(shared) == "nodejs" {
			install(t, w, shared, prefix+"/share/nodejs")
		}
		w.Symlink("../lib/node_modules/npm/bin/npm-cli.js", prefix+"/bin/npm")
		w.Write(prefix+"/etc/npmrc", "//other.example/:_authToken=SECRET\n")
		prependPath(w, prefix+"/bin")
		server := registry(t, w.Outside)
		publishNode(w, server.URL)
		w.Native("npm install old && rm -r node_modules").OK()
		unchanged := staysUnchanged(t, w, "~/.npm")

		w.Sh(`npm ci && node -p 'require("old") + process.execPath'`).OK().Prints("old loaded" + w.Path(prefix))
		allow(w, server)
		w.Sh(`npm install --no-save fresh && node -p 'require("fresh")'`).OK().Prints("fresh loaded")
		unchanged()
		hidesSecrets(w, "~/.npmrc", prefix+"/etc/npmrc")
	})
}

func TestProgramsInstalledInsideAreFoundBesideTheHosts(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/go/bin/tool", "#!/bin/sh\necho tool ran\n")
		prependPath(w, "~/go/bin")
		unchanged := staysUnchanged(t, w, "~/go")
		w.Sh(`mkdir -p "$GOBIN" && cp /bin/echo "$GOBIN/mine" && tool && mine mine ran`).OK().Prints("tool ran", "mine ran")
		unchanged()
	})
}

func TestPythonFromShimsVirtualenvsAndUserSite(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.pyenv/shims/python", "#!/bin/sh\nexec \"$PYENV_ROOT/versions/$(cat \"$PYENV_ROOT/version\")/bin/python\" \"$@\"\n")
		w.Write("~/.pyenv/version", "3")
		w.Write("~/.local/share/keyrings/login", "SECRET")
		w.Write("~/.config/pip/pip.conf", "[global]\nindex-url = https://u:SECRET@index.example/simple\n")
		w.Native(`set -e; tool=~/.local/share/pipx/venvs/tool
			for venv in ~/.pyenv/versions/3 $tool; do
				python3 -m venv --without-pip $venv
				echo "print('from', '$venv')" > "$(echo $venv/lib/python*/site-packages)/mine.py"
			done
			printf '#!%s\nimport mine\n' $tool/bin/python > $tool/bin/tool; chmod +x $tool/bin/tool
			mkdir -p ~/.local/bin; ln -s $tool/bin/tool ~/.local/bin/tool
			site=$(python3 -m site --user-site); mkdir -p $site; echo "print('from the user site')" > $site/mine.py`).OK()
		prependPath(w, "~/.pyenv/shims")
		prependPath(w, "~/.local/bin")
		unchanged := staysUnchanged(t, w, "~/.pyenv")
		w.Sh("python -c 'import mine' && tool && python3 -c 'import mine'").OK().Prints(".pyenv/versions/3", "venvs/tool", "the user site")
		unchanged()
		hidesSecrets(w, "~/.local/share/keyrings/login", "~/.config/pip/pip.conf")
	})
}

func TestProfilesBehindLinks(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.store/hello-1/bin/hello", "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../share/greeting\"\n")
		w.Write("~/.store/hello-1/share/greeting", "greetings")
		w.Symlink(w.Path("~/.store/hello-1/bin/hello"), "~/.store/env/bin/hello")
		w.Symlink(w.Path("~/.store/env"), "~/.local/state/nix/profiles/profile")
		w.Symlink(".local/state/nix/profiles/profile", "~/.nix-profile")
		prependPath(w, "~/.nix-profile/bin")
		w.Write("~/.app/2/run", "#!/bin/sh\necho app ran\n")
		w.Write("~/.app/auth.json", "SECRET")
		w.Symlink("2", "~/.app/current")
		w.Symlink("../../.app/current/run", "~/.local/bin/app")
		prependPath(w, "~/.local/bin")
		w.Sh("hello && app").OK().Prints("greetings", "app ran")
		hidesSecrets(w, "~/.app/auth.json")
	})
}

func TestPlantedPathEntryGrantsNothing(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/documents/diary", "SECRET")
		w.Mkdir("~/other")
		for _, project := range []string{w.Project, w.Path("~/other")} {
			plant := w.ShCommand("ln -s " + w.Path("~/documents") + " bin")
			plant.Dir = project
			w.Run(plant).OK()
			prependPath(w, project+"/bin")
		}
		w.Setenv("PATH", w.Getenv("PATH")+":bin:../documents:"+w.Home)
		hidesSecrets(w, "~/documents/diary")

		prependPath(w, "~/documents")
		w.Sh("cat " + w.Path("~/documents/diary")).OK().Prints("SECRET")
	})
}
