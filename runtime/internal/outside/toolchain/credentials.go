package toolchain

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// hasCredential errs towards yes: it finds a URL with a password or a token for
// its user, and the words that announce a secret.
func hasCredential(text string) bool {
	if withoutUserinfo(text) != text {
		return true
	}
	lower := strings.ReplaceAll(strings.Join(strings.Fields(strings.ToLower(text)), " "), " =", "=")
	for _, word := range []string{"password", "passwd", "_auth", "authorization", "bearer ", "token=", "token:", "secret=", "secret-key", "api_key", "apikey", "api-key", "private key", "ghp_", "github_pat_", "glpat-"} {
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
	for line := range strings.Lines(readRegular(os.OpenFile, real, maxSettings)) {
		if hasCredential(line) {
			f.needs.Secrets = append(f.needs.Secrets, real)
			return true
		}
	}
	return false
}

func (f *finder) hideInEach(versions, name string) {
	for _, entry := range list(versions, 64) {
		if entry.IsDir() {
			f.hide(filepath.Join(versions, entry.Name(), name))
		}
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

// cleanINI keeps the section headers and the settings that keep accepts, without credentials.
func cleanINI(text string, keep func(key string) bool) string {
	var clean strings.Builder
	kept := false
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = withoutUserinfo(strings.TrimSpace(line))
		key, value, _ := strings.Cut(line, "=")
		switch {
		case hasCredential(line) || strings.Contains(line, "${"):
		case strings.HasPrefix(line, "["):
			clean.WriteString(line + "\n")
		case value != "" && keep(strings.TrimSpace(key)):
			clean.WriteString(line + "\n")
			kept = true
		}
	}
	if !kept {
		return ""
	}
	return clean.String()
}

// cleanTOML keeps the named top-level keys of a document, without credentials.
func cleanTOML(text string, keys ...string) string {
	var document map[string]any
	if text == "" || toml.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &document) != nil {
		return ""
	}
	maps.DeleteFunc(document, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	clean, err := toml.Marshal(cleanValue(document))
	if err != nil {
		return ""
	}
	return string(clean)
}

func cleanValue(value any) any {
	switch value := value.(type) {
	case string:
		if value = withoutUserinfo(value); !hasCredential(value) {
			return value
		}
		return ""
	case []any:
		for i := range value {
			value[i] = cleanValue(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = cleanValue(value[key])
			if key == "token" || key == "secret-key" || key == "rustc-wrapper" || strings.Contains(key, "credential") || hasCredential(key) {
				delete(value, key)
			}
		}
	}
	return value
}
