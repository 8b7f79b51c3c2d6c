package toolchain

import (
	"cmp"
	"path/filepath"
	"strings"
)

// findPython keeps the user's choice of package index, and the packages
// installed with `pip install --user`, which Python looks for below HOME.
func (f *finder) findPython() {
	config := cmp.Or(f.settings(f.location("PIP_CONFIG_FILE", ".config/pip/pip.conf")), f.settings(filepath.Join(f.home, ".pip/pip.conf")))
	f.seedFile(".config/pip/pip.conf", cleanINI(config, func(key string) bool {
		key = strings.ReplaceAll(key, "_", "-")
		return key == "index-url" || key == "extra-index-url" || key == "trusted-host"
	}))
	for _, name := range []string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"} {
		if value := withoutUserinfo(f.env.Get(name)); value != "" && !hasCredential(value) {
			f.setenv(name, value)
		}
	}
	for _, entry := range list(filepath.Join(f.home, ".local/lib"), 64) {
		if !strings.HasPrefix(entry.Name(), "python") {
			continue
		}
		name := filepath.Join(".local/lib", entry.Name(), "site-packages")
		if site, ok := f.grantPath(filepath.Join(f.home, name)); ok {
			// A path file, unlike a link, leaves room to install more.
			f.seedFile(filepath.Join(name, "paddock-host.pth"), site+"\n")
		}
	}
}
