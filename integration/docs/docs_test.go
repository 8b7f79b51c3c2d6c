// Package docs checks that the manual points at things that exist.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

// files returns the repository's files with this suffix, by path.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	root, found := os.DirFS("../.."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name == ".git" || name == "dist" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, suffix) {
			return err
		}
		content, err := fs.ReadFile(root, name)
		found[name] = string(content)
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d %s files: %v", len(found), suffix, err)
	}
	return found
}

func TestEveryTestThatTheDocsNameExists(t *testing.T) {
	var source strings.Builder
	for _, content := range files(t, "_test.go") {
		source.WriteString(content)
	}
	named := regexp.MustCompile("`(Test\\w+)`")
	for page, text := range files(t, ".md") {
		for _, match := range named.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(source.String(), "func "+match[1]+"(") {
				t.Errorf("%s names %s, which does not exist", page, match[1])
			}
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			_, err := os.Stat(path.Join("../..", target))
			found := err == nil && anchor == ""
			for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
				found = found || strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}
			if !found {
				t.Errorf("%s links to %s#%s, which does not exist", page, target, anchor)
			}
		}
	}
}

func TestEveryPolicyInTheDocsParses(t *testing.T) {
	block := regexp.MustCompile("(?s)```toml\n(.*?)```")
	for page, text := range files(t, ".md") {
		for _, match := range block.FindAllStringSubmatch(text, -1) {
			if _, err := policy.Parse(page, []byte(match[1])); err != nil {
				t.Error(err)
			}
		}
	}
}
