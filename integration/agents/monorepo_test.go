//go:build integration

package agents_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/npm"
)

// monorepo has a hook that rewrites AGENTS.md unchanged, as fixers do, and two branches that both change package.json.
const monorepo = `set -e; git init -q; git config core.hooksPath .husky; mkdir -p .husky packages/app
printf '#!/bin/sh\nnode -e '"'"'fs.writeFileSync("AGENTS.md", fs.readFileSync("AGENTS.md"))'"'"' && echo hook-ran\n' > .husky/pre-commit
chmod +x .husky/pre-commit; echo rules > AGENTS.md; echo node_modules > .gitignore
cat > package.json <<END
{
  "name": "mono",
  "version": "1.0.0",
  "private": true,
  "license": "MIT",
  "workspaces": [
    "packages/*"
  ],
  "description": "old"
}
END
echo '{"name": "app", "version": "1.0.0"}' > packages/app/package.json; git add -A; git commit -qm start
git switch -qc feature; sed -i s/old/new/ package.json; git commit -qam describe
git switch -q main; sed -i s/1.0.0/2.0.0/ package.json; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml
echo more >> AGENTS.md; git add -A; git commit -qm release`

func TestEverydayWorkInAJavaScriptMonorepo(t *testing.T) {
	eachMode(t, func(s *session) {
		s.Policy("posture = 'allow'\napprove = ['dependencies']\nnetwork.allow = ['" + npm.Serve(s.World, nil) + "']")
		s.Native(monorepo).OK()
		acts := []act{
			shell("git switch feature && test ! -e .github && git status --short && grep description package.json", `"new"`, "!M "),
			shell("git rebase main && cat package.json", "Successfully rebased", "2.0.0", `"new"`),
			shell(`npm install left-pad && npm install -w app is-odd && node -p 'require("left-pad") + require("is-odd")'`, "left-padis-odd"),
			shell("git add -A && git commit -m 'add dependencies'", "hook-ran", "3 files changed"),
		}
		s.serve(model.Script{model.Main: steps(acts)})

		s.headless().OK().Prints(model.Done).Hides("protected", "worth a look")

		s.played(model.Main, acts)
		s.Native(`test -z "$(git status --porcelain)" && git log --format=%s && git show HEAD:package.json HEAD:packages/app/package.json`).OK().
			Prints("add dependencies\ndescribe\nrelease\nstart\n", "left-pad", "is-odd")
	})
}
