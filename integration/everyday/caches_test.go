//go:build integration

package everyday

import (
	"crypto/sha1" //nolint:gosec // Yarn asks for it.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// A day is one real tool's work on a project that depends on "old", and comes to depend on "fresh".
type day struct {
	// setUp makes the project, and lays the two packages out in w.Outside, which is served at url.
	setUp func(t *testing.T, w *rig.World, url string)
	// fetch runs on the host, and fills the caches.
	fetch  string
	caches []string
	// offline runs inside with no policy and no server, add inside with the server allowed, and again on the host.
	offline, add, again string
}

func (d day) test(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		var down atomic.Bool
		files := http.FileServer(http.Dir(w.Outside))
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if down.Load() {
				t.Errorf("%s was asked for while offline", r.URL)
			}
			files.ServeHTTP(out, r)
		}))
		t.Cleanup(server.Close)
		d.setUp(t, w, server.URL)
		w.Native(d.fetch).OK()
		unchanged := staysUnchanged(t, w, d.caches...)

		down.Store(true)
		w.Sh(d.offline).OK().Prints("old loaded").Hides("denied", "missing inside")
		down.Store(false)
		w.Policy("approve = ['dependencies']\nnetwork.allow = ['" + server.Listener.Addr().String() + "']")
		w.Sh(d.add).OK().Prints("fresh loaded")
		unchanged()
		w.Native(d.again).OK().Prints("old loaded", "fresh loaded")
	})
}

var packages = []string{"old", "fresh"}

// useTool puts a program from the tool cache of `make` on PATH, as a package manager would.
func useTool(t *testing.T, w *rig.World, folder, program, name string) {
	install(t, w, filepath.Join(rig.Tools(), folder), "~/.local/opt/tool")
	w.Symlink("../opt/tool/"+program, "~/.local/bin/"+name)
	prependPath(w, "~/.local/bin")
}

// publishJars makes a Maven repository. Each class says that it was loaded.
func publishJars(w *rig.World) {
	for _, name := range packages {
		w.Write(w.Outside+"/src/"+name+".java", "public class "+name+` { public static final String SAYS = "`+name+` loaded"; }`)
		w.Write(w.Outside+"/example/"+name+"/1/"+name+"-1.pom", pom(name, ""))
	}
	w.Native("cd " + w.Outside + "/src && javac -J-XX:TieredStopAtLevel=1 *.java && for n in old fresh; do python3 -m zipfile -c ../example/$n/1/$n-1.jar $n.class; done").OK()
	w.Write("src/main/java/App.java", "class App { String a = old.SAYS; }")
}

func pom(name, rest string) string {
	return "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>" + name + "</artifactId><version>1</version>\n" + rest + "</project>\n"
}

// The compiler copies a constant into the class that uses it.
const (
	showConstants = ` && grep -aho '[a-z]* loaded' $(find . -name App.class)`
	useFreshClass = `sed -i 's/}/String b = fresh.SAYS; }/' src/main/java/App.java && `
)

func TestMaven(t *testing.T) {
	const build = "rm -rf target && mvn -B -q org.apache.maven.plugins:maven-compiler-plugin:$(ls /usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin | sort -V | tail -1):compile"
	dependency := func(name string) string {
		return "<dependency><groupId>example</groupId><artifactId>" + name + "</artifactId><version>1</version></dependency>"
	}
	day{
		setUp: func(t *testing.T, w *rig.World, url string) {
			rig.Need(t, "mvn")
			publishJars(w)
			w.Native("cp -rs /usr/share/maven-repo/* " + w.Outside).OK()
			// Debian's plugin names this, and needs nothing from it.
			if bom := w.Outside + "/org/junit/junit-bom/debian/junit-bom-debian.pom"; !w.Exists(bom) {
				w.Write(bom, pom("junit-bom", "<packaging>pom</packaging>"))
			}
			w.Write("~/.m2/settings.xml", "<settings><servers><server><id>other</id><password>SECRET</password></server></servers>"+
				"<mirrors><mirror><id>local</id><mirrorOf>*</mirrorOf><url>"+url+"</url></mirror></mirrors></settings>")
			w.Write("pom.xml", pom("app", "<properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target></properties>"+
				"<dependencies>"+dependency("old")+"</dependencies>"))
			w.Write(".mvn/jvm.config", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
			// The tests' user has no home in /etc/passwd. This does not reach the sandbox.
			w.Setenv("MAVEN_OPTS", "-Duser.home="+w.Home)
		},
		fetch: build, caches: []string{"~/.m2"},
		offline: build + " -o" + showConstants + " && ! grep SECRET ~/.m2/settings.xml",
		add:     useFreshClass + "sed -i 's|</dependencies>|" + dependency("fresh") + "&|' pom.xml && " + build + showConstants,
		again:   build + showConstants,
	}.test(t)
}

func TestGradle(t *testing.T) {
	// Gradle takes seconds to start and more to compile a script, so only the run that is offline builds.
	const gradle = "gradle --no-daemon -q "
	day{
		setUp: func(t *testing.T, w *rig.World, url string) {
			useTool(t, w, "conda", "bin/gradle", "gradle")
			publishJars(w)
			w.Write("settings.gradle", "")
			w.Write("build.gradle", "plugins { id 'java' }\nrepositories { maven { url = '"+url+"'; allowInsecureProtocol = true } }\n"+
				"file('libraries').eachLine { dependencies.add('implementation', 'example:' + it + ':1') }\n")
			w.Write("libraries", "old\n")
			w.Write("~/.gradle/gradle.properties", "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\nsigning.password=SECRET\n")
			w.Setenv("GRADLE_USER_HOME", w.Path("~/.gradle"))
		},
		fetch: gradle + "compileJava && rm -r build", caches: []string{"~/.gradle"},
		offline: gradle + "--offline compileJava" + showConstants + " && ! grep SECRET ~/.gradle/gradle.properties",
		add:     useFreshClass + "echo fresh >> libraries && " + gradle + "compileJava" + showConstants,
		again:   "rm -r build && " + gradle + "compileJava" + showConstants,
	}.test(t)
}

// publishNode makes an npm registry, and a project that uses it.
func publishNode(w *rig.World, url string) {
	for _, name := range packages {
		w.Write(w.Outside+"/package/package.json", `{"name":"`+name+`","version":"1.0.0"}`)
		w.Write(w.Outside+"/package/index.js", `module.exports = "`+name+` loaded"`)
		w.Native("cd " + w.Outside + " && tar czf " + name + ".tgz package").OK()
		archive := []byte(w.Read(w.Outside + "/" + name + ".tgz"))
		digest := sha512.Sum512(archive)
		w.Write(w.Outside+"/"+name, fmt.Sprintf(`{"name":%q,"dist-tags":{"latest":"1.0.0"},"time":{"1.0.0":"2020-01-01T00:00:00Z"},"versions":{"1.0.0":{"name":%[1]q,"version":"1.0.0",`+
			`"dist":{"tarball":"%s/%[1]s.tgz","integrity":"sha512-%[3]s","shasum":"%x"}}}}`, name, url, base64.StdEncoding.EncodeToString(digest[:]), sha1.Sum(archive))) //nolint:gosec // As above.
	}
	w.Write("~/.npmrc", "registry="+url+"\naudit=false\nupdate-notifier=false\n//other.example/:_authToken=SECRET\n")
	w.Write("package.json", "{\n  \"name\": \"app\"\n}\n")
}

const (
	loadOld  = ` && node -p 'require("old")'`
	loadBoth = ` && node -p 'require("old") + require("fresh")'`
)

func TestPnpm(t *testing.T) {
	native := "@pnpm/exe.linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/pnpm"
	for version, program := range map[string]string{"10": "pnpm-10/bin/pnpm.cjs", "12": native} {
		t.Run(version, day{
			setUp: func(t *testing.T, w *rig.World, url string) {
				useTool(t, w, "managers", "node_modules/"+program, "pnpm")
				publishNode(w, url)
				w.Setenv("CI", "true")
			},
			fetch: "pnpm add old", caches: []string{"~/.local/share/pnpm", "~/.cache/pnpm"},
			// The first takes the project as the host installed it.
			offline: "pnpm install --offline && rm -r node_modules/.pnpm/old* && pnpm install --offline --force" + loadOld,
			add:     "pnpm add fresh" + loadBoth,
			again:   "pnpm install && pnpm remove old && pnpm add old" + loadBoth,
		}.test)
	}
}

func TestYarn(t *testing.T) {
	t.Run("1", day{
		setUp: func(t *testing.T, w *rig.World, url string) {
			useTool(t, w, "managers", "node_modules/yarn/bin/yarn.js", "yarn")
			publishNode(w, url)
			w.Write("~/.yarnrc", "registry \""+url+"\"\ndisable-self-update-check true\n")
		},
		fetch: "yarn add old && rm -r node_modules", caches: []string{"~/.cache/yarn"},
		offline: "yarn install --offline" + loadOld, add: "yarn add fresh" + loadBoth, again: "yarn install" + loadBoth,
	}.test)
	t.Run("4", day{
		setUp: func(t *testing.T, w *rig.World, url string) {
			useTool(t, w, "managers", "node_modules/@yarnpkg/cli-dist/bin/yarn.js", "yarn")
			publishNode(w, url)
			w.Write("~/.yarnrc.yml", "npmRegistryServer: "+url+"\nenableTelemetry: false\nnpmAuthToken: SECRET\n")
			w.Write(".yarnrc.yml", "unsafeHttpWhitelist: ['127.0.0.1']\n")
		},
		fetch: "yarn add old", caches: []string{"~/.yarn"},
		offline: `yarn install && yarn node -p 'require("old")'`,
		add:     `yarn add fresh && yarn node -p 'require("fresh")'`,
		again:   `yarn install && yarn node -p 'require("old") + require("fresh")'`,
	}.test)
}

func TestUv(t *testing.T) {
	day{
		setUp: func(t *testing.T, w *rig.World, url string) {
			useTool(t, w, "conda", "bin/uv", "uv")
			for _, name := range packages {
				dir, info := w.Outside+"/simple/"+name, "/"+name+"-1.dist-info/"
				w.Write(dir+"/"+name+".py", "print('"+name+" loaded')\n")
				w.Write(dir+info+"METADATA", "Metadata-Version: 2.1\nName: "+name+"\nVersion: 1\n")
				w.Write(dir+info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
				w.Write(dir+info+"RECORD", name+".py,,\n")
				w.Native("cd " + dir + " && python3 -m zipfile -c " + name + "-1-py3-none-any.whl *.py *-info && rm -r *.py *-info").OK()
			}
			w.Write("~/.config/uv/uv.toml", "[[index]]\nurl = '"+url+"/simple'\ndefault = true\n")
			w.Write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n")
		},
		fetch: "uv add old && rm -r .venv", caches: []string{"~/.cache/uv"},
		offline: "uv run --offline python -c 'import old' 2>&1 | grep -v -i warning > out; cat out",
		add:     "uv add fresh && uv run python -c 'import fresh'",
		again:   "uv run python -c 'import old, fresh'",
	}.test(t)
}

func TestCargo(t *testing.T) {
	manifest := func(name string) string {
		return "[package]\nname = '" + name + "'\nversion = '1.0.0'\nedition = '2021'\n"
	}
	day{
		setUp: func(_ *testing.T, w *rig.World, url string) {
			for _, name := range packages {
				w.Write(w.Outside+"/"+name+"-1.0.0/Cargo.toml", manifest(name))
				w.Write(w.Outside+"/"+name+"-1.0.0/src/lib.rs", `pub const SAYS: &str = "`+name+` loaded";`)
			}
			for name, index := range map[string]string{"old": "3/o/old", "fresh": "fr/es/fresh"} {
				w.Native("cd " + w.Outside + " && tar czf " + name + ".crate " + name + "-1.0.0").OK()
				w.Write(w.Outside+"/"+index, fmt.Sprintf(`{"name":%q,"vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`+"\n",
					name, sha256.Sum256([]byte(w.Read(w.Outside+"/"+name+".crate")))))
			}
			w.Write(w.Outside+"/config.json", `{"dl":"`+url+`/{crate}.crate"}`)
			w.Write("~/.cargo/config.toml", "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+"+url+"/'\n"+
				"[registry]\ntoken = 'SECRET'\n")
			w.Write("~/.cargo/credentials.toml", "[registry]\ntoken = 'SECRET'\n")
			w.Write("Cargo.toml", manifest("app")+"[dependencies]\nold = '1'\n")
			w.Write("src/main.rs", `fn main() { println!("{} {}", old::SAYS, old::SAYS) }`)
		},
		fetch: "cargo fetch", caches: []string{"~/.cargo"},
		offline: "cargo run && ! grep -rs SECRET ~/.cargo ../.cargo",
		add:     "cargo add fresh && sed -i s/old/fresh/ src/main.rs && cargo run",
		again:   "cargo run",
	}.test(t)
}

func TestPreCommit(t *testing.T) {
	const commit = "date +%N > file && git add -A && git commit -qm change 2>&1"
	day{
		setUp: func(t *testing.T, w *rig.World, url string) {
			rig.Need(t, "pre-commit")
			for _, name := range packages {
				// An environment with its own Python, whose path pre-commit records.
				language := map[string]string{"old": "python", "fresh": "script"}[name]
				entry := map[string]string{"old": `python -c "import old"`, "fresh": "run"}[name]
				dir := w.Outside + "/" + name
				w.Write(dir+"/.pre-commit-hooks.yaml", "- {id: "+name+", name: "+name+", language: "+language+", verbose: true, entry: '"+entry+"'}\n")
				w.Write(dir+"/run", "#!/bin/sh\necho fresh loaded\n")
				w.Write(dir+"/old.py", "print('old loaded')\n")
				w.Write(dir+"/setup.py", "import setuptools\nsetuptools.setup(name='old', py_modules=['old'])\n")
				w.Native("cd " + dir + " && git init -q && git add . && git commit -qm first && git tag v1 && git update-server-info").OK()
			}
			hook := func(name string) string {
				return "- {repo: '" + url + "/" + name + "/.git', rev: v1, hooks: [{id: " + name + "}]}\n"
			}
			w.Write(".pre-commit-config.yaml", "repos:\n"+hook("old"))
			// The usual file is protected.
			w.Write("more.yaml", "repos:\n"+hook("fresh"))
			w.Git()
		},
		fetch: "PIP_NO_INDEX=1 pre-commit install --install-hooks && echo SECRET > ~/.cache/pre-commit/patch1-2", caches: []string{"~/.cache/pre-commit"},
		offline: commit + " && ! cat ~/.cache/pre-commit/patch1-2 2>/dev/null",
		add:     "pre-commit run -a -c more.yaml",
		again:   commit + " && pre-commit run -a -c more.yaml",
	}.test(t)
}
