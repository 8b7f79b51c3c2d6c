package toolchain

import (
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
)

// A manager keeps toolchains in a folder of its own.
type manager struct {
	variable string // names the folder; set inside, where HOME is elsewhere
	homes    string // its usual places below HOME, separated by spaces
	parts    string // what to show of it; empty for all
	passes   string // variables that select a version
}

var managers = [...]manager{
	{variable: "NVM_DIR", homes: ".nvm .config/nvm"},
	{variable: "FNM_DIR", homes: ".local/share/fnm .fnm"},
	{variable: "VOLTA_HOME", homes: ".volta"},
	{variable: "NODENV_ROOT", homes: ".nodenv", passes: "NODENV_VERSION"},
	{variable: "PYENV_ROOT", homes: ".pyenv", passes: "PYENV_VERSION"},
	{variable: "RBENV_ROOT", homes: ".rbenv", passes: "RBENV_VERSION"},
	{variable: "GOENV_ROOT", homes: ".goenv", passes: "GOENV_VERSION"},
	{variable: "UV_PYTHON_INSTALL_DIR", homes: ".local/share/uv/python"},
	{variable: "MISE_DATA_DIR", homes: ".local/share/mise", parts: "bin installs shims plugins", passes: "MISE_ENV"},
	{variable: "ASDF_DATA_DIR", homes: ".asdf"},
	{variable: "RUSTUP_HOME", homes: ".rustup", passes: "RUSTUP_TOOLCHAIN"},
	{variable: "SDKMAN_DIR", homes: ".sdkman", parts: "bin src libexec candidates"},
	{variable: "HOMEBREW_PREFIX", homes: ".linuxbrew", parts: homebrewParts},
}

// homebrewParts leaves out etc and var, where services keep passwords and data.
const homebrewParts = "bin sbin lib include share opt Cellar Homebrew etc/ca-certificates etc/openssl@3"

// installVariables name one installation each.
var installVariables = [...]string{"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "ASDF_DIR"}

// inheritedFiles are looked for in every folder above the project, HOME among them.
const inheritedFiles = ".tool-versions .python-version .nvmrc .node-version .ruby-version .editorconfig .rustfmt.toml"

// showAbove shows a settings file of HOME to a project below HOME, unless it holds a credential.
func (f *finder) showAbove(path string) bool {
	if !abspath.Within(f.home, f.project) {
		return false
	}
	if text := f.settings(path); text == "" || hasCredential(text) {
		return false
	}
	_, ok := f.grantPath(path)
	return ok
}

func (f *finder) hasMounts() bool { return f.layout.Home.Host != f.layout.Home.Inside }

func (f *finder) findManagers() {
	for _, m := range managers {
		for home := range strings.FieldsSeq(m.homes) {
			if root, ok := f.resolve(f.location(m.variable, home)); ok && f.grantParts(root, m.parts) {
				f.managerRoots = append(f.managerRoots, root)
				f.setenv(m.variable, root)
				f.pass(strings.Fields(m.passes)...)
				f.findManagerSettings(m.variable, root)
				break
			}
		}
	}
	for name := range strings.FieldsSeq(inheritedFiles) {
		f.showAbove(filepath.Join(f.home, name))
	}
	for _, name := range installVariables {
		root, _, ok := f.trace(f.env.Get(name))
		if ok && f.grantPrefix(root) || abspath.Within(f.project, root) {
			f.setenv(name, root)
		}
	}
}

func (f *finder) grantParts(root, parts string) bool {
	if parts == "" {
		return f.grant(root)
	}
	found := false
	for part := range strings.FieldsSeq(parts) {
		_, ok := f.grantPath(filepath.Join(root, part))
		found = found || ok
	}
	return found
}

// findManagerSettings brings in the default versions that a manager keeps
// outside its folder, and hides the credentials that it may keep inside.
func (f *finder) findManagerSettings(variable, root string) {
	switch variable {
	case "NVM_DIR":
		f.hideInEach(filepath.Join(root, "versions/node"), "etc/npmrc")
	case "FNM_DIR":
		f.hideInEach(filepath.Join(root, "node-versions"), "installation/etc/npmrc")
	case "VOLTA_HOME":
		f.hideInEach(filepath.Join(root, "tools/image/node"), "etc/npmrc")
	case "NODENV_ROOT":
		f.hideInEach(filepath.Join(root, "versions"), "etc/npmrc")
	case "PYENV_ROOT":
		f.hideInEach(filepath.Join(root, "versions"), "pip.conf")
	case "ASDF_DATA_DIR":
		f.hideInEach(filepath.Join(root, "installs/nodejs"), "etc/npmrc")
		f.seedFile(".tool-versions", f.settings(filepath.Join(f.home, ".tool-versions")))
	case "MISE_DATA_DIR":
		f.hideInEach(filepath.Join(root, "installs/node"), "etc/npmrc")
		f.seedFile(".tool-versions", f.settings(filepath.Join(f.home, ".tool-versions")))
		config := f.settings(f.location("MISE_GLOBAL_CONFIG_FILE", ".config/mise/config.toml"))
		f.seedFile(".config/mise/config.toml", cleanTOML(config, "tools", "alias"))
		if !f.hasMounts() && !strings.Contains(config, "env") {
			f.showAbove(filepath.Join(f.home, ".config/mise/config.toml")) // mise finds it above the project too
		}
		// mise's record of trusted files stays outside, and inside they can do no more than the command.
		f.setenv("MISE_TRUSTED_CONFIG_PATHS", "/")
	}
}
