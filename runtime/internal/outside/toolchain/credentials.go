package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/abspath"
	"github.com/paddock-sandbox/paddock/internal/secrets"
)

// hasCredential errs towards yes: it finds a URL with a password or a token for
// its user, and the words that announce a secret.
func hasCredential(text string) bool {
	if withoutUserinfo(text) != text {
		return true
	}
	for word := range strings.FieldsSeq(text) {
		if _, address, isURL := strings.Cut(word, "http"); isURL {
			if _, found := secrets.CutAtToken(strings.Trim(address, `"',`)); found {
				return true
			}
		}
	}
	lower := strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(text, `"`, ""))), " ")
	lower = strings.ReplaceAll(lower, " =", "=")
	for _, word := range []string{"password", "passwd", "_auth", "authorization", "bearer ", "token=", "token:", "secret=", "secret:", "secret-key", "api_key", "apikey", "api-key", "private key", "ghp_", "github_pat_", "glpat-"} {
		if strings.Contains(lower, word) {
			return true
		}
	}
	return false
}

// withoutUserinfo takes user and password out of every URL in text. The bare
// user of an ssh URL is an account's name and stays.
func withoutUserinfo(text string) string {
	var clean strings.Builder
	for {
		before, after, ok := strings.Cut(text, "://")
		clean.WriteString(before)
		if !ok {
			return clean.String()
		}
		clean.WriteString("://")
		authority := after
		if end := strings.IndexAny(after, "/ \t\n"); end >= 0 {
			authority = after[:end]
		}
		at := strings.LastIndexByte(authority, '@')
		if at >= 0 && strings.HasSuffix(before, "ssh") && !strings.Contains(authority[:at], ":") {
			at = -1
		}
		text = after[at+1:]
	}
}

// hide denies the read of a visible settings file if it holds a credential.
func (f *finder) hide(path string) bool {
	if !f.look(path).exists {
		return false
	}
	real, ok := f.resolve(path)
	if !ok {
		return false
	}
	holds := holdsCredential(real)
	if holds {
		f.needs.Secrets = append(f.needs.Secrets, real)
	}
	return holds
}

func holdsCredential(file string) bool {
	return slices.ContainsFunc(strings.Split(readRegular(os.OpenFile, file, maxSettings), "\n"), hasCredential)
}

func (f *finder) hideEach(dir, patterns string) {
	for _, name := range matches(dir, patterns) {
		f.hideIfVisible(filepath.Join(dir, name))
	}
}

func (f *finder) hideIfVisible(path string) {
	real, ok := f.resolve(path)
	if ok && (f.visible(real) || slices.ContainsFunc(f.needs.Caches, func(c Cache) bool { return abspath.Within(c.Host, real) })) {
		f.hide(real)
	}
}

func (f *finder) hideInPrefix(prefix string) {
	for _, name := range []string{"etc/npmrc", "pip.conf", ".condarc"} {
		f.hide(filepath.Join(prefix, name))
	}
}

func (f *finder) findSystemSecrets() {
	for _, path := range []string{"/etc/npmrc", "/usr/etc/npmrc", "/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/conda/.condarc"} {
		f.hide(path)
	}
}
