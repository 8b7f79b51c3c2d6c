package toolchain

// A tool is one row of the table: what it keeps under HOME, and which of that a sandbox gets.
// Lists in strings are separated by spaces.
type tool struct {
	name     string
	programs []programs
	caches   []cache
	settings []settings
	// variables are handed in, without the user and password of any URL.
	variables string
	// sets is a variable for when the tool's programs are found.
	sets string
	// installs names a folder of programs and the variable that moves it. If the host's folder is on
	// PATH it is read-only inside, and the variable then sends what is installed to the private HOME.
	installs [2]string
}

// A place is where a tool keeps something.
type place struct {
	// name is the usual place, below HOME.
	name string
	// moved lists what puts it elsewhere: a variable or a key of the tool's settings, each perhaps with a path after it.
	moved string
}

// programs are a version manager's installations. They are shown read-only.
type programs struct {
	place
	parts string // what to show of it; empty for all
	// checked lists files, with wildcards, that are hidden if they hold a credential.
	checked string
}

// A cache holds downloads. A sandbox sees the host's and can add to them, while the host's never change.
type cache struct {
	place
	// hidden lists, with wildcards, what in it belongs to other projects or to the person.
	hidden string
	// hiddenTargets lists links, with wildcards, that lead to more of that.
	hiddenTargets string
	checked       string // as for programs
	// indexes lists the files that the tool rewrites. The host's replace the sandbox's when they are newer.
	indexes string
}

// settings are a file of which the private HOME gets a cleaned copy.
type settings struct {
	place
	// clean returns what may be copied. Without it the file is copied unless it holds a credential.
	clean func(string) string
	// adds is a line for the copy, in which %s is the path of the tool's first cache.
	adds string
}

func at(name, moved string) place { return place{name, moved} }

const npmKeys = "registry *:registry audit fund ignore-scripts legacy-peer-deps min-release-age save-exact save-prefix update-notifier" +
	" auto-install-peers strict-peer-dependencies node-linker shamefully-hoist minimum-release-age"

// homebrewParts leaves out etc and var, where services keep passwords and data.
const homebrewParts = "bin sbin lib include share opt Cellar Homebrew etc/ca-certificates etc/openssl@3"

// table is a function so that init, which is the same binary, never pays for it. docs/toolchains.md shows it.
func table() []tool {
	npmrc := settings{place: at(".npmrc", "npm_config_userconfig NPM_CONFIG_USERCONFIG"), clean: keepLines("=", npmKeys)}
	pip := keepLines("=", "index?url extra?index?url trusted?host")
	cargo := keepTOML("alias build net profile registries registry source target term")
	return []tool{
		// Version managers come first, so that PATH finds their folders shown already.
		{name: "nvm", programs: []programs{
			{place: at(".nvm", "NVM_DIR"), checked: "versions/node/*/etc/npmrc"}, {place: at(".config/nvm", "NVM_DIR"), checked: "versions/node/*/etc/npmrc"}}},
		{name: "fnm", programs: []programs{
			{place: at(".local/share/fnm", "FNM_DIR"), checked: "node-versions/*/installation/etc/npmrc"}, {place: at(".fnm", "FNM_DIR"), checked: "node-versions/*/installation/etc/npmrc"}}},
		{name: "Volta", programs: []programs{{place: at(".volta", "VOLTA_HOME"), checked: "tools/image/node/*/etc/npmrc"}}},
		{name: "nodenv", programs: []programs{{place: at(".nodenv", "NODENV_ROOT"), checked: "versions/*/etc/npmrc"}}, variables: "NODENV_VERSION"},
		{name: "pyenv", programs: []programs{{place: at(".pyenv", "PYENV_ROOT"), checked: "versions/*/pip.conf"}}, variables: "PYENV_VERSION"},
		{name: "rbenv", programs: []programs{{place: at(".rbenv", "RBENV_ROOT")}}, variables: "RBENV_VERSION"},
		{name: "goenv", programs: []programs{{place: at(".goenv", "GOENV_ROOT")}}, variables: "GOENV_VERSION"},
		{name: "rustup", programs: []programs{{place: at(".rustup", "RUSTUP_HOME")}}, variables: "RUSTUP_TOOLCHAIN"},
		{name: "SDKMAN", programs: []programs{{place: at(".sdkman", "SDKMAN_DIR"), parts: "bin src libexec candidates"}}},
		{name: "Homebrew", programs: []programs{{place: at(".linuxbrew", "HOMEBREW_PREFIX"), parts: homebrewParts}}},
		{name: "asdf", programs: []programs{{place: at(".asdf", "ASDF_DATA_DIR"), checked: "installs/nodejs/*/etc/npmrc"}},
			settings: []settings{{place: at(".tool-versions", "")}}},
		{name: "mise", programs: []programs{{place: at(".local/share/mise", "MISE_DATA_DIR"), parts: "bin installs shims plugins", checked: "installs/node/*/etc/npmrc"}},
			settings: []settings{{place: at(".config/mise/config.toml", "MISE_GLOBAL_CONFIG_FILE"), clean: keepTOML("tools alias settings")}}, variables: "MISE_ENV",
			// Inside, a project's config can do no more than the command.
			sets: "MISE_TRUSTED_CONFIG_PATHS=/"},
		{name: "direnv", caches: []cache{{place: at(".local/share/direnv/allow", "")}},
			settings: []settings{{place: at(".config/direnv/direnv.toml", ""), clean: keepTOML("global whitelist")}}},

		{name: "Maven", caches: []cache{{place: at(".m2/repository", "localRepository")}, {place: at(".m2/wrapper", "MAVEN_USER_HOME/wrapper")}},
			settings: []settings{{place: at(".m2/settings.xml", ""), clean: keepXML("offline pluginGroups mirrors activeProfiles" +
				" profiles/profile/id profiles/profile/activation profiles/profile/repositories profiles/profile/pluginRepositories")},
				{place: at(".m2/toolchains.xml", "")}}},
		{name: "Gradle", caches: []cache{
			{place: at(".gradle/caches/modules-2", "GRADLE_USER_HOME/caches/modules-2"), indexes: "modules-2.lock metadata-*/*.bin"},
			{place: at(".gradle/wrapper", "GRADLE_USER_HOME/wrapper")}, {place: at(".gradle/jdks", "GRADLE_USER_HOME/jdks")}},
			settings: []settings{{place: at(".gradle/gradle.properties", "GRADLE_USER_HOME/gradle.properties"), clean: keepLines("=", "org.gradle.[^p]* org.gradle.parallel kotlin.*")}}},
		{name: "sbt, Coursier, Ivy", caches: []cache{{place: at(".cache/coursier/v1", "COURSIER_CACHE")}, {place: at(".sbt/boot", "")}, {place: at(".ivy2/cache", "")}},
			settings: []settings{{place: at(".sbt/repositories", "")}}},

		// npm's index holds URLs and request headers. With a lockfile, the content is all that it needs.
		{name: "npm", caches: []cache{{place: at(".npm/_cacache/content-v2", "npm_config_cache/_cacache/content-v2 NPM_CONFIG_CACHE/_cacache/content-v2 cache/_cacache/content-v2")}},
			settings: []settings{npmrc}, variables: "npm_config_registry NPM_CONFIG_REGISTRY"},
		// A project records the path of its store, and pnpm would choose another because this one is a separate mount.
		{name: "pnpm", caches: []cache{
			{place: at(".local/share/pnpm/store", "npm_config_store_dir pnpm_config_store_dir store-dir storeDir PNPM_HOME/store"), hidden: "v*/projects", indexes: "v*/index.db*"},
			{place: at(".cache/pnpm", ""), hidden: "dlx"}},
			settings: []settings{npmrc, {place: at(".config/pnpm/rc", ""), clean: keepLines("=", npmKeys), adds: "store-dir=%s"},
				{place: at(".config/pnpm/config.yaml", ""), clean: keepLines(":", "registry nodeLinker minimumReleaseAge"), adds: "storeDir: %q"}}},
		{name: "Yarn", caches: []cache{{place: at(".cache/yarn", "YARN_CACHE_FOLDER")}, {place: at(".yarn/berry/cache", "YARN_GLOBAL_FOLDER/cache")}},
			settings: []settings{{place: at(".yarnrc", ""), clean: keepLines(" ", `registry "*:registry" ignore-scripts save-prefix disable-self-update-check`)},
				{place: at(".yarnrc.yml", ""), clean: keepLines(":", "npmRegistryServer enableScripts enableTelemetry enableGlobalCache nodeLinker")}}},
		{name: "Corepack", caches: []cache{{place: at(".cache/node/corepack", "COREPACK_HOME"), indexes: "lastKnownGood.json"}}, variables: "COREPACK_NPM_REGISTRY"},
		{name: "Bun", caches: []cache{{place: at(".bun/install/cache", "BUN_INSTALL_CACHE_DIR BUN_INSTALL/install/cache")}}},
		{name: "Deno", caches: []cache{{place: at(".cache/deno/npm", "DENO_DIR/npm")}, {place: at(".cache/deno/remote", "DENO_DIR/remote")}}},
		{name: "node-gyp", caches: []cache{{place: at(".cache/node-gyp", "")}}},

		// pip's own cache can hold request headers, and does not work offline.
		{name: "pip", caches: []cache{{place: at(".local/lib/python*/site-packages", "")}},
			settings:  []settings{{place: at(".config/pip/pip.conf", "PIP_CONFIG_FILE"), clean: pip}, {place: at(".pip/pip.conf", ""), clean: pip}},
			variables: "PIP_INDEX_URL PIP_EXTRA_INDEX_URL"},
		{name: "uv", programs: []programs{{place: at(".local/share/uv/python", "UV_PYTHON_INSTALL_DIR")}},
			caches: []cache{{place: at(".cache/uv", "UV_CACHE_DIR"), hidden: "sdists-v*/path sdists-v*/editable environments-v* builds-v*",
				hiddenTargets: "sdists-v*/path/*/*/* sdists-v*/path/*/*/*/*"}},
			settings:  []settings{{place: at(".config/uv/uv.toml", "UV_CONFIG_FILE"), clean: keepTOML("index index-url extra-index-url index-strategy exclude-newer offline python-preference python-downloads")}},
			variables: "UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_PYTHON", installs: [2]string{".local/bin", "UV_TOOL_BIN_DIR/bin"}},
		{name: "Poetry", caches: []cache{{place: at(".cache/pypoetry/artifacts", "POETRY_CACHE_DIR/artifacts")}},
			settings: []settings{{place: at(".config/pypoetry/config.toml", ""), clean: keepTOML("virtualenvs installer")}}},

		{name: "cargo", caches: []cache{
			{place: at(".cargo/registry", "CARGO_HOME/registry"), checked: "index/*/config.json ../credentials.toml ../credentials"}, {place: at(".cargo/git", "CARGO_HOME/git")}},
			settings: []settings{{place: at(".cargo/config.toml", "CARGO_HOME/config.toml"), clean: cargo}, {place: at(".cargo/config", "CARGO_HOME/config"), clean: cargo}},
			installs: [2]string{".cargo/bin", "CARGO_INSTALL_ROOT"}},
		{name: "Go", caches: []cache{
			{place: at("go/pkg/mod", "GOMODCACHE GOPATH/pkg/mod"), hidden: "cache/vcs"}, {place: at("go/pkg/sumdb", "GOPATH/pkg/sumdb"), indexes: "*/latest"}},
			settings:  []settings{{place: at(".config/go/env", "GOENV"), clean: keepLines("=", goKeys)}},
			variables: goKeys, installs: [2]string{"go/bin", "GOBIN/bin"}},
		{name: "RubyGems, Bundler", caches: []cache{{place: at(".gem/ruby", "")}, {place: at(".local/share/gem/ruby", "")}, {place: at(".bundle/cache", "BUNDLE_USER_CACHE")}},
			settings: []settings{{place: at(".bundle/config", "BUNDLE_USER_CONFIG"), clean: keepLines(": ", "BUNDLE_MIRROR__* BUNDLE_PATH BUNDLE_JOBS BUNDLE_WITHOUT BUNDLE_GLOBAL_GEM_CACHE")},
				{place: at(".gemrc", "")}}},
		// The SDK is a cache because it writes into its own folder.
		{name: ".NET", caches: []cache{{place: at(".nuget/packages", "NUGET_PACKAGES")}, {place: at(".dotnet", ""), hidden: "corefx TelemetryStorageService"}},
			settings: []settings{{place: at(".nuget/NuGet/NuGet.Config", ""), clean: keepXML("packageSources packageSourceMapping disabledPackageSources")}}, variables: "DOTNET_ROOT"},
		{name: "Composer", caches: []cache{{place: at(".cache/composer/files", "COMPOSER_CACHE_DIR/files")}, {place: at(".cache/composer/repo", "COMPOSER_CACHE_DIR/repo")}},
			settings: []settings{{place: at(".config/composer/config.json", "COMPOSER_HOME/config.json"), clean: keepJSON("repositories")}}},

		// git's settings are in git.go.
		{name: "Jujutsu", settings: []settings{{place: at(".config/jj/config.toml", "JJ_CONFIG"), clean: keepTOML(jujutsuKeys)}, {place: at(".jjconfig.toml", ""), clean: keepTOML(jujutsuKeys)}},
			variables: "JJ_USER JJ_EMAIL"},
		{name: "Mercurial", settings: []settings{{place: at(".hgrc", ""), clean: keepLines("=", "username")}, {place: at(".config/hg/hgrc", ""), clean: keepLines("=", "username")}},
			variables: "HGUSER"},
		// Its patches are the uncommitted changes of other projects.
		{name: "pre-commit", caches: []cache{{place: at(".cache/pre-commit", "PRE_COMMIT_HOME"), hidden: "patch* pre-commit.log", checked: "db.db repo*/.git/config repo*/.git/FETCH_HEAD", indexes: "db.db"}}},
		{name: "prek", caches: []cache{{place: at(".cache/prek", "PREK_HOME"), hidden: "patches prek.log", checked: "repos/*/.git/config repos/*/.prek-repo.json"}}},

		// The profiles of its MCP server hold cookies.
		{name: "Playwright", caches: []cache{{place: at(".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"), hidden: "mcp-* daemon .links"}}},
		{name: "Puppeteer", caches: []cache{{place: at(".cache/puppeteer", "PUPPETEER_CACHE_DIR")}}},
		{name: "Cypress", caches: []cache{{place: at(".cache/Cypress", "CYPRESS_CACHE_FOLDER")}}},
		{name: "Selenium", caches: []cache{{place: at(".cache/selenium", "SE_CACHE_PATH"), indexes: "se-metadata.json"}}},
	}
}

const (
	goKeys      = "GOFLAGS GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE GOTOOLCHAIN GOEXPERIMENT CGO_ENABLED"
	jujutsuKeys = "user ui aliases revset-aliases template-aliases templates revsets snapshot"
)

// installVariables name one installation each.
const installVariables = "GOROOT JAVA_HOME VIRTUAL_ENV CONDA_PREFIX ASDF_DIR"

// inheritedFiles are looked for in every folder above the project, HOME among them.
const inheritedFiles = ".tool-versions .python-version .nvmrc .node-version .ruby-version .editorconfig .rustfmt.toml"
