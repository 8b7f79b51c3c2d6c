package toolchain

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// findNPM keeps the user's choice of registry, and lets npm find the locked
// packages that the host has. The cache's index, which holds URLs, stays hidden.
func (f *finder) findNPM() {
	npmrc := f.settings(cmp.Or(f.npmVariable("userconfig"), filepath.Join(f.home, ".npmrc")))
	f.seedFile(".npmrc", cleanINI(npmrc, func(key string) bool {
		return strings.HasSuffix(key, ":registry") || slices.Contains([]string{
			"registry", "audit", "fund", "ignore-scripts", "legacy-peer-deps", "min-release-age", "save-exact", "save-prefix", "update-notifier",
		}, key)
	}))
	if registry := withoutUserinfo(f.npmVariable("registry")); registry != "" && !hasCredential(registry) {
		f.setenv("npm_config_registry", registry)
	}
	cache := filepath.Join(cmp.Or(f.npmVariable("cache"), filepath.Join(f.home, ".npm")), "_cacache")
	if content, ok := f.grantPath(filepath.Join(cache, "content-v2")); ok {
		// Every addition to the cache passes through its tmp folder.
		f.seedFromLockfiles("package-lock.json", content, linkNPMPackages, filepath.Join(cache, "tmp"))
	}
}

func (f *finder) npmVariable(key string) string {
	return cmp.Or(f.env.Get("npm_config_"+key), f.env.Get("NPM_CONFIG_"+strings.ToUpper(key)))
}

// linkNPMPackages links the archives that a lockfile names by their digests.
func linkNPMPackages(h *privateHome, content, lockfile string) error {
	var errs []error
	for _, after := range strings.Split(lockfile, `"sha512-`)[1:] {
		encoded, _, _ := strings.Cut(after, `"`)
		digest, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(digest) != 64 {
			continue
		}
		digits := hex.EncodeToString(digest)
		name := filepath.Join("sha512", digits[:2], digits[2:4], digits[4:])
		errs = append(errs, h.link(filepath.Join(".npm/_cacache/content-v2", name), filepath.Join(content, name)))
	}
	return errors.Join(errs...)
}
