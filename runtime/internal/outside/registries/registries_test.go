package registries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// newPerson makes a home with these files. Its PATH has only the project's bin and ~/bin.
func newPerson(t *testing.T, files map[string]string, env ...string) Person {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	p := Person{Home: home, Project: home + "/p", Cache: home + "/cache", Env: []string{"PATH=" + home + "/p/bin:bin:" + home + "/bin"}}
	for _, entry := range env {
		p.Env = append(p.Env, strings.ReplaceAll(entry, "~", home))
	}
	return p
}

// expect compares the entries, leaving out what this machine's own files in /etc add.
func expect(t *testing.T, p Person, want ...string) {
	t.Helper()
	var got []string
	for _, r := range p.Find() {
		if strings.Contains(strings.ToUpper(r.URL), "SECRET") {
			t.Errorf("%s holds a credential", r.URL)
		}
		if strings.Contains(r.URL, ".example") || strings.Contains(r.URL, "localhost") {
			got = append(got, strings.TrimSuffix(strings.TrimPrefix(strings.Join(r.Entries(), " "), "GET "), "/**"))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestSettingsNameTheRegistries(t *testing.T) {
	expect(t, newPerson(t, map[string]string{
		".npmrc": "\ufeff; registry=https://old.example\r\nregistry = \"https://${CO}/SECRET/\"\r\n@co:registry=http://localhost/\r\n" +
			"@x:registry=https://SECRET:12/34@x.example/\r\n//npm.example/:_authToken=SECRET\r\n@any:registry=https://*.example/\r\n",
		".yarnrc.yml":          "npmRegistryServer: \"https://yarn.example\"\n# npmRegistryServer: https://old.example\n",
		".config/go/env":       "GOPROXY=https://u:SECRET@go.example:8443|mirror.example,direct\nGOSUMDB=sums.example+SECRET\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://unused.example\nextra-index-url =\n  https://a.example/?t=SECRET\n",
		".config/uv/uv.toml":   "[[index]]\nurl = 'https://uv.example/simple'\n",
		".cargo/config.toml":   "[source.mine]\nregistry = 'sparse+https://rs.example/'\n[registries.co]\nindex = 'https://SECRET@git.example/co/index'\n",
		".cargo/registry/index/rs.example-0123456789abcdef/config.json": `{"dl": "https://crates.example/{crate}", "api": "https://api.example"}`,
		".m2/settings.xml": "<!-- <mirror><url>https://old.example</url></mirror> --><mirror><mirrorOf>*</mirrorOf>\n<url> https://mvn.example/all </url></mirror>",
	}, "CO=npm.example", "PIP_INDEX_URL=https://me:SECRET@py.example/simple"),
		"npm.example:443", "localhost:80", "yarn.example:443", "py.example:443", "a.example:443", "uv.example:443",
		"go.example:8443", "mirror.example:443", "sums.example:443", "rs.example:443", "crates.example:443",
		"git.example:443/co/index/** POST git.example:443/co/index/git-upload-pack", "mvn.example:443")
}

func TestToolsAreAskedOnceForTheirDefaults(t *testing.T) {
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"dl": "https://crates.example/"}`) }))
	defer index.Close()
	tool := func(output string) string { return "#!/bin/sh\necho $PWD >> $HOME/asked\n" + output + "\n" }
	p := newPerson(t, map[string]string{
		"bin/go":    tool("[ $2 = GOPROXY ] && echo https://go.example,direct || echo sums.example"),
		"bin/cargo": tool("echo 'failed to download from `" + index.URL + "/config.json`, see https://help.example/'; exit 101"),
		"bin/gem":   tool("echo 'warning: see https://help.example'; echo https://gems.example/"),
	})
	for range 2 {
		expect(t, p, "go.example:443", "sums.example:443", "crates.example:443", "gems.example:443")
		if asked, _ := os.ReadFile(p.Home + "/asked"); string(asked) != "/\n/\n/\n/\n" {
			t.Errorf("the tools ran in %q", asked)
		}
	}
}

func TestTheProjectHasNoSay(t *testing.T) {
	files := map[string]string{
		"p/.npmrc": "registry=https://project.example\n", "p/bin/gem": "#!/bin/sh\necho https://project.example\n",
		"own.npmrc": "registry=https://own.example\n",
	}
	expect(t, newPerson(t, files, "npm_config_userconfig=~/own.npmrc"), "own.example:443")
	expect(t, newPerson(t, files, "npm_config_userconfig=~/p/.npmrc"))
	expect(t, newPerson(t, files, "npm_config_registry=https://project.example", "npm_lifecycle_event=agent"))

	p := newPerson(t, files, "npm_config_userconfig=~/p/link")
	if err := os.Symlink("../own.npmrc", p.Project+"/link"); err != nil {
		t.Fatal(err)
	}
	expect(t, p)
}

func FuzzPublicPart(f *testing.F) {
	f.Add("sparse+https://user:pass@host.example:8443/path?query")
	f.Fuzz(func(t *testing.T, text string) {
		if _, rest, ok := strings.Cut(publicPart(text), "://"); ok && strings.ContainsAny(rest, "@/?#\n ") {
			t.Errorf("%q keeps %q", text, rest)
		}
	})
}
