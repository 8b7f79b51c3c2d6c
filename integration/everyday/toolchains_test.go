//go:build integration

package everyday

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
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
		for _, name := range []string{"old", "fresh"} {
			w.Write(w.Outside+"/package/package.json", `{"name":"`+name+`","version":"1.0.0"}`)
			w.Write(w.Outside+"/package/index.js", `module.exports = "`+name+` loaded"`)
			w.Native("cd " + w.Outside + " && tar czf " + name + ".tgz package").OK()
			digest := sha512.Sum512([]byte(w.Read(w.Outside + "/" + name + ".tgz")))
			w.Write(w.Outside+"/"+name, fmt.Sprintf(`{"name":%q,"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":%[1]q,"version":"1.0.0",`+
				`"dist":{"tarball":"%s/%[1]s.tgz","integrity":"sha512-%[3]s"}}}}`, name, server.URL, base64.StdEncoding.EncodeToString(digest[:])))
		}
		w.Write("~/.npmrc", "registry="+server.URL+"\naudit=false\nupdate-notifier=false\n//other.example/:_authToken=SECRET\n")
		w.Write("package.json", `{"name":"app"}`)
		w.Native("npm install old && rm -r node_modules").OK()
		unchanged := staysUnchanged(t, w, "~/.npm")

		w.Sh(`npm ci && node -p 'require("old") + process.execPath'`).OK().Prints("old loaded" + w.Path(prefix))
		allow(w, server)
		w.Sh(`npm install --no-save fresh && node -p 'require("fresh")'`).OK().Prints("fresh loaded")
		unchanged()
		hidesSecrets(w, "~/.npmrc", prefix+"/etc/npmrc")
	})
}

// rustSysroot finds a Rust that rustup installed, or gives "". Distributions'
// own cargo is often too old for sparse registries.
func rustSysroot() string {
	if _, err := exec.LookPath("rustup"); err != nil {
		return ""
	}
	sysroot, _ := exec.Command("rustc", "--print", "sysroot").Output()
	return strings.TrimSpace(string(sysroot))
}

func TestCargoFindsTheHostsCrates(t *testing.T) {
	sysroot := rustSysroot()
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.cargo/credentials.toml", "[registry]\ntoken = 'SECRET'\n")
		w.Write("~/.cargo/bin/cargo-tool", "#!/bin/sh\necho tool ran\n")
		prependPath(w, "~/.cargo/bin")
		w.Write("~/.cargo/registry/cache/r/a-1.0.0.crate", "archive")
		w.Write("~/.cargo/registry/index/r/config.json", "{}")
		w.Write("other/Cargo.lock", "[[package]]\nname = \"a\"\nversion = \"1.0.0\"\n")
		w.Sh("cargo-tool && cat ~/.cargo/registry/cache/r/a-1.0.0.crate").OK().Prints("tool ran", "archive")
		hidesSecrets(w, "~/.cargo/credentials.toml")
		if sysroot != "" {
			buildWithRustup(t, w, sysroot)
		}
	})
}

func buildWithRustup(t *testing.T, w *rig.World, sysroot string) {
	install(t, w, sysroot, "~/.rustup/toolchains/mine")
	w.Write("~/.rustup/settings.toml", "version = '12'\ndefault_toolchain = 'mine'\n")
	install(t, w, realProgram(t, "rustup"), "~/.cargo/bin/rustup")
	w.Symlink("rustup", "~/.cargo/bin/cargo")
	w.Symlink("rustup", "~/.cargo/bin/rustc")
	server := registry(t, w.Outside)
	w.Write(w.Outside+"/config.json", `{"dl":"`+server.URL+`/{crate}.crate"}`)
	manifest := func(name string) string {
		return "[package]\nname = '" + name + "'\nversion = '1.0.0'\nedition = '2021'\n"
	}
	for name, index := range map[string]string{"old": "3/o/old", "fresh": "fr/es/fresh", "cloned": ""} {
		w.Write(w.Outside+"/"+name+"-1.0.0/Cargo.toml", manifest(name))
		w.Write(w.Outside+"/"+name+"-1.0.0/src/lib.rs", "pub const N: u8 = 1;")
		if index == "" {
			w.Native("cd " + w.Outside + "/cloned-1.0.0 && git init -q && git add . && git commit -qm first").OK()
			continue
		}
		w.Native("cd " + w.Outside + " && tar czf " + name + ".crate " + name + "-1.0.0").OK()
		w.Write(w.Outside+"/"+index, fmt.Sprintf(`{"name":%q,"vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`+"\n",
			name, sha256.Sum256([]byte(w.Read(w.Outside+"/"+name+".crate")))))
	}
	w.Write("~/.cargo/config.toml", "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+"+server.URL+"/'\n")
	w.Write("Cargo.toml", manifest("app")+"[dependencies]\nold = '1'\ncloned = { git = 'file://"+w.Outside+"/cloned-1.0.0' }\n")
	w.Write("src/main.rs", `fn main() { println!("sum {}", old::N + cloned::N) }`)
	w.Native("cargo fetch").OK()
	unchanged := staysUnchanged(t, w, "~/.cargo")

	w.Sh("cargo run").OK().Prints("sum 2")
	allow(w, server)
	w.Sh(`echo "fresh = '1'" >> Cargo.toml && cargo check`).OK().Says("fresh v1.0.0")
	unchanged()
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
