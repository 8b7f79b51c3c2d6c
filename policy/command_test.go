package policy_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/policy"
)

func TestCommandDecisions(t *testing.T) {
	plan := compile(t, `posture = "deny"
commands.allow = ["go test", "git", "ls"]
commands.ask = ["git push"]
commands.deny = ["git push --force", "git remote", "!git remote show", "git commit -m 'a b'"]`)
	expect(t, plan, `run go test ./... allow, run go testing deny, run go deny, run lscpu deny, run ./ls deny, run git status allow,
		run git push origin ask, run /usr/bin/git push ask, run git push --force deny, run git remote add deny, run git remote show allow`)
	if d := plan.CheckRun([]string{"git", "commit", "-m", "a b"}); d.Action != policy.Deny {
		t.Errorf("a quoted word gave %+v", d)
	}
}

func TestGuardRailsBeatEveryAllow(t *testing.T) {
	expect(t, compile(t, "posture = 'allow'\ncommands.allow = ['sudo', 'rm']"), `run sudo ls deny, run /sbin/mkfs.ext4 x deny, run dd of=x if=y deny,
		run shutdown deny, run reboot deny, run rm -rf / deny, run rm -f -R /* deny, run rm --recursive ~/ deny, run rm -fr /home/u/. deny, run rm -rf $HOME/* deny,
		run rm -rf build allow, run rm -rf /home/u/p/x allow, run rm -rf * allow, run sudoku allow, run dd of=x allow`)
}
