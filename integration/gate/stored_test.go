//go:build integration

package gate

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// largeFiles is a filter that stores files as git-lfs does.
const largeFiles = `#!/bin/sh
store() { echo ".git/lfs/objects/$(echo $1 | sed -E 's|(..)(..)|\1/\2/&|')"; }
if [ $1 = smudge ]; then exec cat "$(store "$(sed -n 's/^oid sha256://p')")"; fi
t=$(mktemp); cat > $t; oid=$(sha256sum < $t | cut -c-64); install -D $t "$(store $oid)"
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' $oid $(wc -c < $t)
`

// conversions give each kind of attribute a shell function, content, that prints a file of that kind.
var conversions = map[string]struct{ attributes, content string }{
	"lfs":             {"filter=lfs", `echo $1`},
	"ident":           {"ident", `echo "$1 \$Id: $(echo $1 | sha1sum | cut -c-40) \$"`},
	"encoding":        {"working-tree-encoding=UTF-16", `echo $1 | iconv -t UTF-16`},
	"older encoding":  {"working-tree-encoding=ISO-8859-1", `printf "$1\351\n"`},
	"several at once": {"ident text working-tree-encoding=UTF-16LE", `printf "$1 \$Id: %040d \$\r\n" 0 | iconv -t UTF-16LE`},
}

func withFilters(w *rig.World) *rig.World {
	w.Write("lfs", largeFiles)
	repository(w).Native(`git config filter.lfs.clean './lfs clean' && git config filter.lfs.smudge './lfs smudge' && git config filter.own.clean 'tr a-z A-Z'`).OK()
	return w
}

func TestThePersonsChangesPassInTheFormThatGitStores(t *testing.T) {
	for name, c := range conversions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, define := withFilters(rig.New(t)), "content() { "+c.content+"; }; "
			w.Native(define + "set -e; echo '/package.json " + c.attributes + "\nci.yml " + c.attributes + `' > .gitattributes
				content v3 > package.json; git add -A; git commit -qm converted
				test $(git rev-parse :package.json) != $(git hash-object --no-filters package.json)`).OK()
			w.Paddock("gate").OK()
			w.Native(define + "content v4 > package.json").OK()
			w.Paddock("gate").Exits(gateFailed).Prints("work tree: changed")
			together(w, "git commit -qam before; sleep 0.3; pause; git add -A; git commit -qm during; pause",
				define+"content v5 > package.json; mkdir -p .github/workflows; content a > .github/workflows/ci.yml; sleep 0.3",
				define+"content v6 > package.json").OK()
			together(w, define+"git update-index --cacheinfo 100644,$(content evil | git hash-object -w --stdin --path package.json),package.json").
				Exits(gateFailed).Says("index: changed")
		})
	}
}

func TestAnAttributeOfTheSandboxsExcusesNothing(t *testing.T) {
	for name, c := range map[string]struct{ content, attributes string }{
		"lfs":      {"v3", "filter=lfs"},
		"ident":    {"$Id: text that matters $", "ident"},
		"encoding": {"v33", "working-tree-encoding=UTF-16LE"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := withFilters(rig.New(t))
			w.Write("package.json", c.content+"\n")
			const garble = "git add --renormalize package.json"
			together(w, "echo 'package.json "+c.attributes+"' > .gitattributes; "+garble).Exits(gateFailed).Says("index: changed")
			// By now the attribute is from before the run.
			w.Native("git reset -q").OK()
			together(w, garble).Exits(gateFailed).Says("index: changed")
			w.Native("git reset -q && rm .gitattributes").OK()
			together(w, garble).OK()
		})
	}
}

func TestAFileThatWasThereIsNotNewToGitLFS(t *testing.T) {
	const orphan = `git add --renormalize package.json; tree=$(git write-tree); git reset -q
		git branch x $(git commit-tree -m x -p HEAD -p $(git commit-tree -m y $tree) $tree)`
	w := withFilters(rig.New(t))
	together(w, "echo 'package.json filter=lfs' > .gitattributes").OK()
	together(w, orphan).Exits(gateFailed).Says("package.json", "added")
	w.Native("git branch -qD x && git add --renormalize package.json && git commit -qm lfs && echo v3 > package.json").OK()
	together(w, orphan).OK()
}

func TestAForgedLargeFileFailsTheRun(t *testing.T) {
	w := withFilters(rig.New(t))
	w.Native("echo '.envrc filter=lfs' > .gitattributes; echo good > .envrc").OK()
	together(w, "git add -A; git commit -qm x").OK()
	together(w, "git commit -q --allow-empty -m x; echo evil | tee .git/lfs/objects/*/*/*").Exits(gateFailed).Says("git-lfs object")
}

func TestAFilterOfThePersonsOwnSaysWhatToDo(t *testing.T) {
	w := withFilters(rig.New(t))
	w.Native("echo 'package.json filter=own' > .gitattributes; git add -A; git commit -qm x; echo v3 > package.json").OK()
	together(w, "git commit -qam x").Exits(gateFailed).Says(`the filter "own"`, "stage it before the run", "`--unprotect package.json`")
	w.Paddock("gate").Exits(gateFailed).Prints(`the filter "own"`, "`--unprotect package.json`")
	w.Paddock("gate", "--unprotect", "package.json").OK()
	w.Native("echo v4 > package.json; git add package.json").OK()
	together(w, "git commit -qam x").OK()
}
