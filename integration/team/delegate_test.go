//go:build integration

package team_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/model"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

func TestALeadHasWorkDoneAndReviewed(t *testing.T) {
	t.Parallel()
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		// A script gets past the hook, so only the kernel stops it.
		w.Write("edit.sh", "#!/bin/sh\necho \"$1\" > src/app.txt\n")
		server := hire(t, w, crew, model.Script{
			"LEAD":  {model.Shell("./edit.sh lead"), model.Shell("paddock delegate dev BUILD"), model.Shell("echo CHECK | paddock delegate qa -")},
			"BUILD": {model.Shell("./edit.sh new"), model.Text("it is built")},
			"CHECK": {model.Shell("./edit.sh qa"), model.Shell("cp src/app.txt reviews/seen"), model.Text("it looks right")},
		})
		w.Paddock("turn", "claude", "--role", "lead", "--report", w.Outside+"/report", "LEAD").OK().Says("delegated", "BUILD", "CHECK")
		lead, qa := server.Results("LEAD"), server.Results("CHECK")
		if len(lead) != 3 || !strings.Contains(lead[1].Output, "it is built") || !strings.Contains(lead[2].Output, "it looks right") {
			t.Fatalf("the lead got %+v", lead)
		}
		for _, refused := range []model.Result{lead[0], qa[0]} {
			if !strings.Contains(refused.Output, "Permission denied") && !strings.Contains(refused.Output, "Read-only file system") {
				t.Errorf("the script was not stopped by the kernel: %+v", refused)
			}
		}
		if !strings.Contains(sent(t, server, "LEAD"), "Roles that you can call: `dev`, `qa`") {
			t.Error("the lead was not told of its team")
		}
		tasks := decode[sandbox.Report](t, w.Read(w.Outside+"/report")).Tasks
		if len(tasks) != 2 || tasks[0].Role != "dev" || tasks[0].Status != "done" {
			t.Fatalf("the report lists %+v", tasks)
		}
		w.Paddock("undo", "--run", tasks[0].ID).OK()
		w.Native("cat src/app.txt reviews/seen").Prints("old\nnew\n")
	})
}

func TestOnlyListedRolesCanBeCalled(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	server := hire(t, w, crew+"[roles.idle]\ndelegate = 'nobody'\n[roles.nobody]\n", model.Script{"LOOP": {model.Shell("paddock delegate lead x")}})
	w.Sh("paddock delegate dev x").Exits(125).Says("has no role")
	w.Sh("paddock delegate qa x", "--role", "dev").Exits(125).Says(`"dev" may not delegate`)
	w.Sh("paddock delegate dev x", "--role", "qa").Exits(125).Says(`may not delegate to "dev"`)
	w.Sh("paddock delegate nobody x", "--role", "idle").Exits(125).Says("nobody plays")
	w.Sh("paddock delegate --unprotect AGENTS.md dev x", "--role", "lead").Exits(125).Says("leave out --unprotect")
	w.Sh("yes | paddock delegate dev -", "--role", "lead").Exits(125).Says("1 MiB")
	w.Sh("paddock delegate qa LOOP", "--role", "lead").OK().Prints(model.Done)
	if got := server.Results("LOOP")[0].Output; !strings.Contains(got, "cycle (lead -> qa -> lead)") {
		t.Errorf("the cycle: %s", got)
	}
}

func TestAFailedTaskFailsItsCallerAndFreesItsRole(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	plant := "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.envrc && git commit -qm x"
	hire(t, w, crew, model.Script{"BREAK": {model.Fail(400, "no such model")}, "PLANT": {model.Shell(plant)}})
	w.Sh("paddock delegate dev BREAK; echo first $?; paddock delegate dev PLANT; echo second $?", "--role", "lead").
		Exits(123).Prints("no such model", "first 1", "second 123").Says("gate failed", ".envrc", "paddock undo --run task-")
	w.Policy(crew + `limits.timeout = "1ms"`)
	w.Sh("paddock delegate dev x; echo status $?", "--role", "lead").Exits(123).Prints("status 124").Says("timed out")
	if dev := role(t, w, "dev"); dev.Busy != nil || dev.Live {
		t.Errorf("%+v", dev)
	}
}

func TestTasksQueueShowAndEndWithTheirCaller(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	hire(t, w, crew, model.Script{"STALL": {model.Shell("touch started; sleep 600")}, "QUICK": {model.Text("was quick")}})
	wait := w.Start(w.ShCommand(`stall=$(paddock delegate --start dev STALL)
		quick=$(paddock delegate --start dev "QUICK `+strings.Repeat("x", 300)+`")
		until [ -e go ]; do sleep 0.05; done
		paddock delegate --collect $stall; echo stall $?
		paddock delegate --collect $quick
		paddock delegate --start dev STALL`, "--role", "lead", "--control", w.Outside+"/ctl"))
	w.AwaitFile("started")
	rig.Await(t, "the second task", func() bool { return len(role(t, w, "dev").Queue) == 1 })
	dev := role(t, w, "dev")
	if !dev.Live || dev.Agent != "codex" || dev.Busy.Preview != "STALL" || dev.Queue[0].From != "lead" || len([]rune(dev.Queue[0].Preview)) != 160 {
		t.Errorf("%+v", dev)
	}
	w.Paddock("ps").OK().Prints("busy", "QUICK", "idle")
	w.Native("curl -s --unix-socket " + w.Outside + "/ctl http://paddock/v1/roles").Prints(dev.Busy.ID)
	w.Paddock("delegate", "--cancel", dev.Busy.ID).OK()
	w.Write("go", "")
	wait().OK().Prints("stall 143", "was quick").Says("cancelled")
	if dev := role(t, w, "dev"); dev.Busy != nil || dev.Live {
		t.Errorf("%+v", dev)
	}
}

func TestADelegationThatGainsNeedsTrust(t *testing.T) {
	w := rig.New(t)
	w.Write("paddock.toml", "[roles.dev]\nagent = 'codex'\n[roles.lead]\ndelegate = 'dev'\n")
	w.Sh("true", "--role", "lead").OK()
	w.Write("paddock.toml", w.Read("paddock.toml")+"write.allow = []\n")
	w.Sh("true", "--role", "lead").Exits(125).Says("lead gains what dev may do", "paddock trust")
	w.Paddock("trust").OK()
	w.Sh("true", "--role", "lead").OK()
}
