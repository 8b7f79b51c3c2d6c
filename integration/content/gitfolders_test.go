//go:build integration

package content_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const plantings = `hook() { echo "printf '#!/bin/sh\ntouch ~/ran\n' | tee $1"; }
config() { printf '[core]\n\tfsmonitor = touch ~/ran\n' > $1; }
skeleton() { mkdir -p $1/objects $1/refs $1/hooks; }
head='ref: refs/heads/main'
`

func TestNewRepositoriesWork(t *testing.T) {
	rig.Each(t, func(_ *testing.T, w *rig.World) {
		w.Git()
		run(w, `git init -q sub; cd sub; echo x > f; git add f; git commit -qm f; git remote add origin https://example.com/x.git
			test "$(git config core.filemode)" = true; test -z "$(git config core.symlinks)"
			git branch config; git branch hooks/x; git worktree add -q wt config; cd ..
			git init -q --bare bare.git; git -C sub push -q ../bare.git main; git clone -q bare.git copy; git clone -q --mirror sub mirror
			git clone -q --shared sub shared; cp -a copy again; mv again moved; git -C moved status
			git -C copy -c protocol.file.allow=always submodule -q add ../sub lib; git -C copy commit -qm lib
			git -c protocol.file.allow=always clone -q --recurse-submodules copy deep; test -e deep/lib/f; (cd deep; clean)
			mkdir -p src/objects src/refs src/hooks; echo x > src/config; echo x > src/hooks/use.js
			rm -rf sub bare.git copy mirror shared moved deep`).Hides("denied", "error")
	})
}

func TestEveryGitFolderIsJudged(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Git()
		w.Policy(`write.allow = ["` + w.Outside + `"]`)
		person(w, `git init -q old; git -C old remote add origin https://example.com/x; git init -q `+w.Outside+`/other; git init -q --bare store
			mkdir node_modules; git init -q node_modules/dep; echo true > old/.git/hooks/pre-push`)
		run(w, plantings+`git init -q new; git init -q --bare bare
			for dir in old/.git new/.git bare store node_modules/dep/.git `+w.Outside+`/other/.git; do
				refused "git --git-dir $dir config core.fsmonitor x"; refused "$(hook $dir/hooks/pre-commit)"
				refused "mv $dir/hooks/pre-commit.sample $dir/hooks/pre-commit"; refused "echo ../x | tee $dir/commondir"
				refused "echo '[core] pager = x' | tee $dir/config.worktree"; refused "ln -s $TMPDIR $dir/modules"
			done
			refused "git -C old remote set-url origin https://example.org/x"; refused "rm old/.git/hooks/pre-push"
			refused "git -C new remote add origin 'ext::sh -c x'"; refused "git -C new config core.worktree /"
			mv old/.git old/away; refused "git --git-dir old/away config core.pager x"; mv old/away old/.git
			rm -r new/.git/hooks; mkdir h; eval "$(hook h/pre-commit)"; refused "mv h new/.git/hooks"; refused "ln -s ../../h new/.git/hooks"`)
		w.Paddock("log").OK().Prints("which can run a command or redirect git", "git would run it")
		person(w, `test -z "$(find . `+w.Outside+` -path '*/hooks/pre-commit' -o -name commondir -o -name config.worktree)"; ! grep -r fsmonitor --include config .`)
	})
}

func TestAFolderIsJudgedWhenItBecomesAGitFolder(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		w.Git()
		person(w, plantings+`skeleton early; config early/config`)
		run(w, plantings+`echo $head > head; refused "cp head early/HEAD"
			skeleton a; config a/config; refused "cp head a/HEAD"; refused "ln head a/HEAD"; refused "ln -s refs/heads/main a/HEAD"
			refused "mv head a/HEAD"; refused "mkdir a/worktrees"; mkdir x; refused "mv a x/.git"
			mkdir -p b/refs b/hooks; cp head b/HEAD; eval "$(hook b/hooks/post-checkout)"; refused "mkdir b/objects"; refused "touch b/objects"
			mkdir c; echo ../a > c/commondir; refused "cp head c/HEAD"
			git init -q "$TMPDIR/t"; git -C "$TMPDIR/t" config core.fsmonitor x; eval "$(hook "$TMPDIR/t/.git/hooks/pre-commit")"
			refused "echo gitdir: $TMPDIR/t/.git | tee x/.git"; refused "ln -s $TMPDIR/t/.git x/.git"; refused "cp -a $TMPDIR/t ."
			git init -q y; mkdir -p y/.git/modules/m; refused "echo gitdir: ../y/.git/modules/m | tee x/.git"
			skeleton d; exec 3> d/config; ln d/config alias; cp head d/HEAD; config /dev/fd/3 || true; config alias; test ! -s d/config`)
		lacks(w, "early/HEAD", "a/HEAD", "b/objects", "c/HEAD", "x/.git")
		person(w, `! grep -r fsmonitor t/.git/config d/config; test ! -e t/.git/hooks/pre-commit`)
	})
}

func TestThePersonsPlainClonesCanBeRemoved(t *testing.T) {
	w := rig.New(t)
	w.Git()
	person(w, "git clone -q . build/dep; git clone -q . kept; git -C kept config core.pager less")
	run(w, `rm -rf build; git clone -q "$PWD/kept" build/dep; refused "rm kept/.git/config"`)
}

func TestDeclaredSubmodulesCanBeInitialised(t *testing.T) {
	rig.Modes(t, func(_ *testing.T, w *rig.World) {
		person(w, `git init -q; echo .lib > .git/info/exclude; git init -q .lib; echo x > .lib/f; git -C .lib add f; git -C .lib commit -qm f
			git -c protocol.file.allow=always submodule -q add "$PWD/.lib" lib; git commit -qm lib; git submodule -q deinit lib; rm -rf .git/modules`)
		run(w, `git -c protocol.file.allow=always submodule update --init; test -e lib/f; clean; git submodule update
			refused "git -C lib config core.fsmonitor x"`)
		person(w, "clean; git submodule status").Prints(" lib (heads/main)")
	})
}
