package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (h *host) cacheList(env ...string) string {
	var paths []string
	for _, c := range h.discover(env...).Caches {
		paths = append(paths, c.Host)
	}
	return h.short(paths)
}

// Every row is found at its usual place and wherever one of its variables moves it, and the docs name it.
func TestEveryRow(t *testing.T) {
	docs, err := os.ReadFile("../../../../docs/toolchains.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range table() {
		t.Run(row.name, func(t *testing.T) {
			if !strings.Contains(string(docs), row.name) {
				t.Error("docs/toolchains.md does not name it")
			}
			for _, p := range row.programs {
				h, part := newHost(t), strings.Split(p.parts, " ")[0]
				h.add(filepath.Join(p.name, part, "x"))
				if got := h.short(h.discover().Read); got != filepath.Join(p.name, part) {
					t.Errorf("for %s it shows %q", p.name, got)
				}
			}
			for _, c := range row.caches {
				name := strings.ReplaceAll(c.name, "*", "3")
				if got := newHost(t, name+"/x").cacheList(); got != name {
					t.Errorf("for %s it finds %q", name, got)
				}
				for moved := range strings.FieldsSeq(c.moved) {
					variable, below, _ := strings.Cut(moved, "/")
					want := filepath.Join("moved/here", below)
					if got := newHost(t, want+"/x").cacheList(variable + "=~/moved/here"); got != want {
						t.Errorf("with %s it finds %q", variable, got)
					}
				}
			}
			for _, s := range row.settings {
				for _, secret := range []string{"password=SECRET\n", "token = 'SECRET'\n", `{"token": "SECRET"}`, "<a><password>SECRET</password></a>"} {
					h := newHost(t, s.name+": "+secret)
					if h.prepare(); strings.Contains(h.seeded(s.name), "SECRET") {
						t.Errorf("%s arrives as %q", s.name, h.seeded(s.name))
					}
				}
			}
		})
	}
}

func TestNoRowShowsWhatIsPersonal(t *testing.T) {
	personal := []string{".m2/settings-security.xml", ".gradle/caches/build-cache-1/x", ".gradle/daemon/log", ".npm/_logs/x", ".npm/_cacache/index-v5/x",
		".cache/go-build/x", ".cache/pip/http/x", ".cache/pre-commit/patch1-2", ".cache/uv/sdists-v9/editable/x", ".cache/pypoetry/virtualenvs/x",
		".cargo/credentials.toml", ".gem/credentials", ".local/share/gem/credentials", ".config/composer/auth.json", ".dotnet/corefx/cryptography/key",
		".ivy2/.credentials", ".sbt/1.0/credentials.sbt", "go/pkg/mod/cache/vcs/x/config", ".cache/ms-playwright/mcp-chrome/Cookies",
		".local/share/pnpm/store/v10/projects/x", ".bash_history", ".node_repl_history", ".pypirc", ".netrc"}
	h := newHost(t, personal...)
	needs := h.discover()
	for _, name := range personal {
		within := func(dir string) bool { return strings.HasPrefix(h.home+"/"+name+"/", dir+"/") }
		shown := slices.ContainsFunc(needs.Read, within) || slices.ContainsFunc(needs.Caches, func(c Cache) bool { return within(c.Host) })
		if shown && !slices.ContainsFunc(needs.Secrets, within) {
			t.Errorf("%s is shown", name)
		}
	}
}

func TestSettingsKeepWhatHoldsNoSecret(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		".m2/settings.xml": {"\ufeff<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<settings xmlns='x'><servers><server><password>SECRET</password></server></servers>" +
			"<mirrors><mirror><url>https://u:SECRET@m.example/</url></mirror></mirrors><profiles><profile><properties><a>SECRET</a></properties></profile></profiles></settings>",
			"<url>https://m.example/</url>"},
		".gradle/gradle.properties":    {"org.gradle.jvmargs=-Xmx1g\r\nsigning.key=SECRET\r\norg.gradle.project.key=SECRET\r\n", "org.gradle.jvmargs=-Xmx1g\n"},
		".yarnrc.yml":                  {"npmRegistryServer: https://y.example\nnpmAuthIdent: SECRET\nnpmScopes:\n  a:\n    npmRegistryServer: SECRET\n", "npmRegistryServer: https://y.example\n"},
		".nuget/NuGet/NuGet.Config":    {`<configuration><packageSources><add key="a" value="https://n.example"/></packageSources><apikeys><add value="SECRET"/></apikeys></configuration>`, "https://n.example"},
		".bundle/config":               {"---\nBUNDLE_JOBS: \"4\"\nBUNDLE_GEMS__EXAMPLE: \"u:SECRET\"\n", `BUNDLE_JOBS: "4"`},
		".config/composer/config.json": {`{"repositories":[{"url":"https://c.example","options":{"a":"SECRET"}}],"config":{"github-oauth":"SECRET"}}`, "https://c.example"},
		".config/jj/config.toml":       {"[user]\nname = 'Ada'\n[signing]\nkey = 'SECRET'\n", "Ada"},
		".hgrc":                        {"[ui]\nusername = Ada\n[auth]\na.password = SECRET\n", "[ui]\nusername = Ada\n"},
		".config/direnv/direnv.toml":   {"[whitelist]\nprefix = ['/work']\n", "/work"},
	} {
		h := newHost(t, name+": "+c.text)
		if h.prepare(); !strings.Contains(h.seeded(name), c.want) || strings.Contains(h.seeded(name), "SECRET") {
			t.Errorf("%s arrives as %q", name, h.seeded(name))
		}
	}
}

func TestSettingsMoveACache(t *testing.T) {
	h := newHost(t, "jars/x", "store/x", "modules/x", ".npmrc: store-dir=~/store", ".m2/settings.xml: <settings><!-- <localRepository>/no</localRepository> -->"+
		"<localRepository>${user.home}/jars</localRepository></settings>")
	h.add(".config/go/env: GOMODCACHE=" + h.home + "/modules")
	if got := h.cacheList(); got != "jars store modules" {
		t.Errorf("finds %q", got)
	}
}

func TestAPolicysRowMustBeNarrow(t *testing.T) {
	h := newHost(t, ".cache/zig/x", "project/cache/x")
	h.caches = []string{"~/.cache/zig", "~/.cache/absent", "~/.cache", "~/.ssh", h.home, "~/project/cache"}
	if got, refused := h.cacheList(), h.discover().Refused; got != ".cache/zig" || len(refused) != 4 {
		t.Errorf("finds %q and refuses %q", got, refused)
	}
}

func FuzzCleanersLeaveNoPassword(f *testing.F) {
	f.Add("registry=https://u:p@r.example/\n")
	f.Add("<settings><mirrors><url>https://u:p@r.example/</url></mirrors></settings>")
	f.Add("[registries]\nindex = 'https://u:p@r.example/'")
	cleaners := []func(string) string{keepLines("=", "registry"), keepXML("mirrors"), keepTOML("registries"), keepJSON("repositories")}
	f.Fuzz(func(t *testing.T, text string) {
		for i, clean := range cleaners {
			if got := clean(text); i == 0 && hasCredential(got) && strings.Count(got, "\n") == 1 || got != "" && clean(got) == "" {
				t.Fatalf("cleaner %d makes %q of %q", i, got, text)
			}
		}
		settingValue(text, "registry")
	})
}
