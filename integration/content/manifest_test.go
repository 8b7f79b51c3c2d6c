//go:build integration

package content_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/npm"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const manifest = "{\n  \"name\": \"app\",\n  \"scripts\": {\n    \"test\": \"true\"\n  }\n}\n"

// withRegistry's packages hold names that are protected anywhere else.
func withRegistry(w *rig.World) {
	address := npm.Serve(w, map[string]string{"AGENTS.md": "", ".claude/settings.json": "", ".husky/pre-commit": ""})
	w.Policy(`network.allow = ["` + address + `"]`)
	w.Write("package.json", manifest)
	w.Write(".gitignore", "node_modules\n")
	w.Git()
}

func TestANewDependencyWaitsForThePerson(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		withRegistry(w)
		run(w, `refused "npm install left-pad"`).Says("package.json", "paddock allow")
		holds(w, "package.json", manifest)
		apply(w, "package.json")
		person(w, "grep left-pad package.json")
	})
}

func TestApprovedDependenciesLandAtOnce(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		withRegistry(w)
		run(w, `npm install left-pad; test -e node_modules/left-pad/AGENTS.md; git add -A; git commit -qm add
			with() { sed "$1" package.json > draft; }
			with 's/\^1.0.0/~1.0.0/'; paddock propose package.json < draft; grep '~1.0.0' package.json
			for change in 's/"true"/"false"/' 's/~1.0.0/npm:other@1/' 's|~1.0.0|https://example.com/x.tgz|' 's|~1.0.0|user/repo|' 's/"app"/"other"/'; do
				with "$change"; refused "cp draft package.json"
			done; rm draft`, "--approve", "dependencies").Says("has changed")
		person(w, "git show HEAD:package.json; cat package.json").Prints(`"left-pad": "^1.0.0"`, `"left-pad": "~1.0.0"`).Hides("false", "other", "example", "user/")
	})
}

func TestAProjectsApprovalNeedsTrust(t *testing.T) {
	w := rig.New(t)
	w.Write("paddock.toml", "version = 1\napprove = ['dependencies']\n")
	w.Write("package.json", "{}\n")
	const add = `echo '{"dependencies": {"a": "1"}}' | tee package.json`
	w.Sh(add).Exits(125).Says("approve", "paddock trust")
	w.Paddock("trust").OK()
	run(w, add)
	w.Sh("true", "--approve", "scripts").Exits(125).Says(`"scripts"`, `"dependencies"`)
}

func TestAMembersManifestCanBeEditedButForItsAutomaticScripts(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Write("package.json", `{"workspaces": ["packages/*"]}`)
		w.Write("packages/a/package.json", `{"name": "a", "scripts": {"prepare": "npm run build", "build": "tsc"}}`)
		w.Git()
		run(w, `cd packages/a; npm pkg set version=2.0.0 scripts.test=jest dependencies.x=1; git commit -qam edit
			edit() { sed "$1" package.json > draft; refused "cp draft package.json"; refused "mv draft package.json"; rm draft; }
			edit 's/"test"/"postinstall"/'; edit 's/tsc/evil/'; edit 's/"test"/"post\\u0069nstall"/'
			cd ..; git mv a b; git commit -qm move; mkdir c; echo '{"name": "c"}' | tee c/package.json
			mkdir -p ../node_modules/d; echo '{"scripts": {"install": "x"}}' > ../node_modules/d/package.json; refused "mv ../node_modules/d d"
			rm -r c`).Says("which a package manager runs by itself")
		person(w, "cat packages/b/package.json").Prints("jest", "2.0.0", "tsc").Hides("install", "evil")
	})
}

func TestFixturesInTheTemporaryFolderAreFree(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		run(w, `cd "$(mktemp -d)"; git init -q; git config core.pager x; mkdir -p sub/.claude
			for f in .git/hooks/pre-commit AGENTS.md sub/.claude/settings.json; do echo x > $f; test -s $f; done
			echo '{"scripts": {"install": "x"}}' > sub/package.json; grep install sub/package.json`).Hides("protected")
	})
}

func TestToolsFilesAreProtectedAtEveryDepth(t *testing.T) {
	const names = `CLAUDE.local.md AGENTS.override.md src/CLAUDE.md src/.claude/settings.json src/.envrc .pnpmfile.cjs .npmrc .yarnrc.yml
		mise.toml lefthook-local.yml lefthook.toml .devcontainer.json`
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		const script = `names="` + names + `"; mkdir -p src/.claude; for f in $names; do `
		run(w, script+`refused "env echo x > $f"; test ! -e $f; done`).Says("protected (built in)")
		person(w, script+`env echo x > $f; done`)
	})
}

func TestAMemberIsJudgedHoweverItCameThere(t *testing.T) {
	for file, text := range map[string]string{"package.json": `{"workspaces": ["packages/*"]}`, "pnpm-workspace.yaml": "packages:\n  - 'packages/*'\n"} {
		w := rig.New(t)
		w.Write(file, text)
		w.Write("m.json", `{"scripts": {"postinstall": "planted"}}`)
		w.Git()
		run(w, `git init -q /tmp/r; cp m.json /tmp/r/package.json; git -C /tmp/r add .; git -C /tmp/r commit -qm first
			mkdir -p packages/deps vendor/h; cp m.json vendor/h/package.json; git clone -q /tmp/r cloned; grep -q planted cloned/package.json
			refused "cp m.json packages/deps/package.json"; refused "mv vendor/h packages/vendor"; refused "mv cloned packages/moved"
			refused "cp m.json packages/deps/binding.gyp"; git clone -q /tmp/r packages/c || true`).Says("which a package manager runs by itself")
		person(w, "! grep -rs planted packages --include=package.json")
	}
}
