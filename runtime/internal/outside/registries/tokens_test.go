package registries

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

// described leaves out what this machine's own files in /etc add, and decodes Basic logins.
func described(tokens []Token) (lines []string) {
	for _, t := range tokens {
		if encoded, ok := strings.CutPrefix(t.Authorization, "Basic "); ok {
			login, _ := base64.StdEncoding.DecodeString(encoded)
			t.Authorization = string(login)
		}
		if strings.Contains(t.URL, ".example") {
			lines = append(lines, t.URL+" "+t.Authorization)
		}
	}
	return lines
}

func TestEachToolsTokenKeepsToItsRegistry(t *testing.T) {
	p := newPerson(t, map[string]string{
		".npmrc": "\ufeffregistry=https://npm.example/r/\r\n//npm.example/r/:_authToken=${NPM}\r\n@a:registry=http://plain.example:81/\r\n" +
			"//plain.example:81/:username=me\r\n//plain.example:81/:_password=cCR3\r\n//no-registry.example/:_authToken=x\r\n//npm.example/unset/:_authToken=${UNSET}\r\n",
		".yarnrc.yml":             "npmScopes:\n  a:\n    npmRegistryServer: \"https://yarn.example/a\"\n    npmAuthToken: ${UNSET:-y1}\nnpmRegistries:\n  //yarn.example/b:\n    npmAuthIdent: me:y2\n",
		".cargo/config.toml":      "[registries.my-co]\nindex = 'sparse+https://rs.example/co/index/'\n",
		".cargo/credentials.toml": "[registries.my-co]\ntoken = 'c1'\n",
		".cargo/registry/index/rs.example-0123456789abcdef/config.json": `{"dl": "https://rs.example/co/files"}`,
		".m2/settings.xml": "<server><id>co</id><username>me</username><password>m&amp;${env.NPM}</password></server>" +
			"<mirror><id>co</id><mirrorOf>*</mirrorOf><url>https://mvn.example/all</url></mirror><repository><id>open</id><url>https://open.example</url></repository>",
		".config/uv/uv.toml": "[[index]]\nname = 'co'\nurl = 'https://uv.example/simple'\n",
		".gemrc":             ":sources:\n- https://gem.example/\n",
		".bundle/config":     "---\nBUNDLE_GEM__EXAMPLE: \"me:g1\"\n",
		".netrc":             "machine git.example login me password no\n# machine go.example\nmachine go.example\n  login me\n  password n1\ndefault login me password no\n",
		"p/.npmrc":           "//npm.example/:_authToken=the-projects\n",
	}, "NPM=t$1", "PIP_INDEX_URL=https://me:p%401@py.example/co/simple/", "PIP_EXTRA_INDEX_URL=https://extra.example/simple", "GOPROXY=https://go.example/mod", "UV_INDEX_CO_PASSWORD=u1")
	want := []string{
		"https://npm.example/r Bearer t$1", "http://plain.example:81 me:p$w", "https://yarn.example/a Bearer y1", "https://yarn.example/b me:y2",
		"https://rs.example/co c1", "https://mvn.example/all me:m&t$1", "https://uv.example :u1", "https://gem.example me:g1",
		"https://py.example/co me:p@1", "https://go.example/mod me:n1",
	}
	if got := described(p.Tokens(p.Find())); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func FuzzTokenSettings(f *testing.F) {
	f.Add("//a.example/:_authToken=${A:-b}\n")
	f.Add("npmRegistries:\n  //a.example:\n    npmAuthToken: x\n")
	f.Add("machine a.example login x password y")
	f.Fuzz(func(t *testing.T, text string) {
		p, known := newPerson(t, map[string]string{".npmrc": text, ".yarnrc.yml": text}), []policy.Registry{{URL: "https://a.example"}}
		_ = netrcLogin(text, "a.example")
		for _, token := range placed(slices.Concat(p.npmTokens(known), p.yarnTokens(known)), known) {
			if !strings.HasPrefix(token.URL+"/", "https://a.example/") {
				t.Errorf("a token would go to %q", token.URL)
			}
		}
	})
}
