//go:build integration

package remote

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

type question struct {
	ID                      int
	Operation, Target, Diff string
}

func onlyQuestion(w *rig.World) (q question) {
	w.TB.Helper()
	rig.Must(w.TB, json.Unmarshal([]byte(w.Paddock("questions", "--json").OK().Stdout), &q))
	return q
}

func serverRefs(w *rig.World) string { return w.Native("git ls-remote " + byPath(w)).OK().Stdout }

func TestARefusedPushIsAQuestion(t *testing.T) {
	for name, c := range map[string]struct{ prepare, push, says, target, shows string }{
		"another branch":   {"work b", "origin main", `not in git.push = ["agent/*"]`, "origin main", "adds:"},
		"a forced update":  {"git commit -q --amend -m other", "-f origin HEAD:agent/old", "never covers a forced update", "origin agent/old", "drops:"},
		"a deletion":       {":", "origin :agent/old", "never covers a deletion", "origin agent/old", "deletes"},
		"a tag":            {"git tag agent/v1", "origin agent/v1", "never covers a tag", "origin refs/tags/agent/v1", "sets"},
		"another kind":     {":", "origin HEAD:refs/for/main", "covers only branches", "origin refs/for/main", "sets"},
		"a protected path": {"c=$(forge .github/workflows/ci.yml)", "origin $c:refs/heads/agent/x", "which CI would run: .github/workflows/ci.yml", "origin agent/x", "+evil"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := cloned(rig.New(t), byPath, mayPush)
			w.Native("git push -q origin main:agent/old").OK()
			before := serverRefs(w)
			wait := w.Start(w.ShCommand(script + c.prepare + "; if git push " + c.push + "; then exit 9; fi; pause; git push " + c.push))
			atPause(w, func() {
				q := onlyQuestion(w)
				if q.Operation != "push" || q.Target != c.target || serverRefs(w) != before {
					t.Errorf("the question is %+v, and the server has\n%s", q, serverRefs(w))
				}
				w.Paddock("questions", "--json").Prints(c.shows)
				w.Paddock("allow", fmt.Sprint(q.ID)).OK()
			})
			wait().OK().Says("remote rejected", c.says, "`paddock allow ")
			if serverRefs(w) == before {
				t.Error("the push that was allowed changed nothing")
			}
		})
	}
}

func TestAYesIsForThoseCommitsAlone(t *testing.T) {
	w := cloned(rig.New(t), byPath, mayPush)
	before := onServer(w, "main")
	wait := w.Start(w.ShCommand(script + "work b; git push || true; pause; work c; git push"))
	atPause(w, func() { w.Paddock("allow", fmt.Sprint(onlyQuestion(w).ID)).OK() })
	wait().Exits(1).Says("push", "origin main", "paddock allow --save")
	if onServer(w, "main") != before {
		t.Fatal("other commits were pushed")
	}
	w.Paddock("allow", "--save", fmt.Sprint(onlyQuestion(w).ID)).OK()
	w.Sh("git push").OK()
}

func TestNoHistoryHidesAProtectedChange(t *testing.T) {
	for name, c := range map[string]struct{ before, commit string }{
		"reverted":     {"", "git commit-tree -m back -p $(forge .envrc) HEAD^{tree}"},
		"a deletion":   {"", "git commit-tree -m x -p HEAD $(git ls-tree HEAD main.go | git mktree)"},
		"in a merge":   {"", "git commit-tree -m x -p HEAD -p origin/next $(forge .envrc)^{tree}"},
		"merged away":  {"", "git commit-tree -m x -p HEAD -p origin/next HEAD^{tree}"},
		"no parent":    {"", "git commit-tree -m x HEAD^{tree}"},
		"the person's": {"echo x > .envrc; git add -A; git commit -qm mine", "git rev-parse HEAD"},
		"of a fork":    {"echo x > .envrc; git add -A; git commit -qm x; git push -q origin HEAD:refs/pull/1/head", "git rev-parse HEAD"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := cloned(rig.New(t), byPath, mayPush)
			colleague(w, bump+"git push -q origin HEAD:next")
			w.Native("set -e; git fetch -q; " + c.before).OK()
			w.Sh(script + "c=$(" + c.commit + "); git push origin $c:refs/heads/agent/x").Exits(1).Says("it changes a protected path")
			if onServer(w, "agent/x") != "" {
				t.Error("it has left")
			}
		})
	}
}

func TestWaysToPush(t *testing.T) {
	for name, c := range map[string]struct{ before, script string }{
		"a colleague's change": {"", "work b; git fetch -q; git merge -q --no-edit origin/next; git push origin HEAD:agent/x"},
		"a member's manifest":  {"", `mkdir lib; work '{"name": "lib"}' lib/package.json; git push origin HEAD:agent/x`},
		"nothing new":          {"", "git push origin HEAD:agent/x; git push origin HEAD:agent/x"},
		"beside a refusal":     {"", "work b; git push origin HEAD:agent/x main && exit 9; true"},
		"shallow":              {"cd ..; rm -rf project; git clone -q --depth 1 -b next file://$SERVER project", "work b; git push origin HEAD:agent/x"},
		"a URL for pushes":     {"git remote set-url --push origin $SERVER; git remote set-url origin /nowhere", "work b; git push origin HEAD:agent/x"},
		"an empty server":      {"rm -rf $SERVER; git init -q --bare $SERVER; git checkout -q --orphan new; git rm -qf package.json", "work b; git push origin HEAD:agent/x"},
		"SHA-256":              {"rm -rf $SERVER .git package.json; export GIT_DEFAULT_HASH=sha256; git init -q --bare $SERVER; git init -q; git remote add origin $SERVER", "work b; git push origin HEAD:agent/x; git fetch"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := cloned(rig.New(t), byPath, mayPush)
			colleague(w, bump+"git push -q origin HEAD:next")
			w.Native("set -e; SERVER=" + byPath(w) + "; " + c.before).OK()
			result := w.Sh(script + c.script).OK()
			if head := local(w, "HEAD"); onServer(w, "agent/x") != head {
				t.Errorf("the server has\n%safter %s", serverRefs(w), result)
			}
		})
	}
}

func TestPushesThatFailLeaveNothing(t *testing.T) {
	w := cloned(rig.New(t), byPath, mayPush)
	before := serverRefs(w)
	w.Sh(script + "work b; git push --atomic origin HEAD:agent/x main").Exits(1).Says("another ref of this atomic push")
	w.Sh("git push --dry-run origin HEAD:agent/x").OK()
	w.Sh("git push -o ci.skip origin HEAD:agent/x").Exits(128).Says("push options")
	w.Write(byPath(w)+"/hooks/pre-receive", "#!/bin/sh\necho closed for the night; exit 1\n")
	w.Sh("git push origin HEAD:agent/x").Exits(1).Says("remote: closed for the night", "pre-receive hook declined")
	w.Policy("git.fetch = true")
	w.Sh("git push origin HEAD:agent/x").Exits(1).Says("git.push lists no branch")
	if got := serverRefs(w); got != before {
		t.Errorf("the server has\n%s", got)
	}
}

func TestGitKeysNeedTrust(t *testing.T) {
	w := cloned(rig.New(t), byPath, "")
	for _, key := range []string{"git.fetch = true", mayPush} {
		w.Write("paddock.toml", "version = 1\n"+key+"\n")
		w.Sh("git fetch").Exits(125).Says("paddock trust", key[:8])
		w.Paddock("trust").OK()
		w.Sh("git fetch").OK()
	}
}
