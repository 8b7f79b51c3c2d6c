package starter

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	mostEntries = 100_000
	mostSecrets = 30
	// notOwn are folders of other people's code, of build output, and of keys that are made for tests.
	notOwn = ".git node_modules vendor .venv venv site-packages target dist build __pycache__ testdata fixtures __fixtures__"
)

// findSecrets returns entries of read.deny for the files in a project that look like credentials.
func findSecrets(project string) (patterns []string) {
	files, entries, skipped := os.DirFS(project), 0, strings.Fields(notOwn)
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case entries > mostEntries || len(patterns) == mostSecrets:
			return fs.SkipAll
		case err != nil:
		case entry.IsDir() && (slices.Contains(skipped, entry.Name()) || entry.Name() == ".env"):
			return fs.SkipDir
		case !entry.Type().IsRegular():
		case isEnvFile(entry.Name()):
			if pattern := "**/" + asPattern(entry.Name()); !slices.Contains(patterns, pattern) {
				patterns = append(patterns, pattern)
			}
		case holdsCredential(files, name):
			patterns = append(patterns, asPattern(name))
		}
		return nil
	})
	return patterns
}

func isEnvFile(name string) bool {
	return (name == ".env" || name == ".dev.vars" || strings.HasPrefix(name, ".env.") || strings.HasSuffix(name, ".env")) && !isExample(name)
}

func isExample(name string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '.' || r == '-' || r == '_' }), func(word string) bool {
		return slices.Contains([]string{"example", "sample", "template", "tpl", "dist", "defaults", "schema", "pub"}, word)
	})
}

func holdsCredential(files fs.FS, name string) bool {
	base, extension := path.Base(name), path.Ext(name)
	starts := func(marks ...string) bool {
		file, err := files.Open(name)
		if err != nil {
			return false
		}
		defer file.Close()
		start, _ := io.ReadAll(io.LimitReader(file, 16<<10))
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.Contains(start, []byte(mark)) })
	}
	switch {
	case isExample(base):
		return false
	case slices.Contains([]string{".p12", ".pfx", ".tfstate"}, extension),
		slices.Contains([]string{".netrc", ".pypirc", ".pgpass", ".git-credentials", "master.key", "credentials.json", "terraform.tfvars",
			"secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"}, base):
		return true
	case extension == ".pem" || extension == ".key" || strings.HasPrefix(base, "id_") && extension == "":
		return starts("PRIVATE KEY-----")
	case extension == ".json" && (strings.Contains(base, "account") || strings.Contains(base, "key") || strings.Contains(base, "credential")):
		return starts(`"private_key"`)
	}
	return false
}

// asPattern spells a name in characters that mean nothing to a pattern, to TOML or to a terminal.
func asPattern(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-/", r) {
			return r
		}
		return '?'
	}, name)
}
