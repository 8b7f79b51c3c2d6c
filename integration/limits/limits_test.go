//go:build integration

package limits

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

type report struct {
	PeakMemory int64   `json:"peak_memory_bytes"`
	CPU        float64 `json:"cpu_seconds"`
	OOMKilled  bool    `json:"out_of_memory"`
}

func (b box) measure(script string) (rig.Result, report) {
	b.TB.Helper()
	path := b.Outside + "/report.json"
	result := b.sh(script, "--report", path)
	var r report
	if err := json.Unmarshal([]byte(b.Read(path)), &r); err != nil {
		b.TB.Fatal(err)
	}
	return result, r
}

func TestMemoryLimitKillsTheCommandAndSaysSo(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		b := delegate(t, w)
		const script = "exec workload use-memory 80"
		w.Policy(`limits.memory = "200MiB"`)
		result, used := b.measure(script)
		result.OK().Prints("survived").Hides("out of memory")
		if used.OOMKilled || used.PeakMemory < 80<<20 || used.PeakMemory > 200<<20 {
			t.Errorf("under the limit: %+v", used)
		}
		w.Policy(`limits.memory = "40MiB"`)
		result, used = b.measure(script)
		result.Exits(137).Prints("started").Says("out of memory", "40 MiB; limits.memory").Hides("survived")
		if !used.OOMKilled {
			t.Errorf("over the limit: %+v", used)
		}
	})
}

// awaitDone is a script that shows its cgroups and waits for the test.
const awaitDone = `cat /proc/self/cgroup >tmp && mv tmp cgroups; until [ -e done ]; do sleep 0.05; done`

func (b box) awaitCgroups() map[string]string {
	b.AwaitFile("cgroups")
	folders := cgroupsOf(b.Read("cgroups"))
	b.Native("rm cgroups").OK()
	return folders
}

func read(folder string, names ...string) string {
	for _, name := range names {
		if data, err := os.ReadFile(filepath.Join(folder, name)); err == nil {
			return strings.TrimSpace(string(data))
		}
	}
	return ""
}

func TestOutOfMemoryAtAnothersLimitIsNotBlamedOnThePolicy(t *testing.T) {
	w := rig.New(t)
	b := delegate(t, w)
	w.Policy("limits.pids = 64")
	wait := w.Start(b.shCommand(awaitDone + "; exec workload use-memory 80"))
	folder := b.awaitCgroups()["memory"]
	settings := [][2]string{{"memory.limit_in_bytes", "40M"}, {"memory.memsw.limit_in_bytes", "40M"}}
	if isV2() {
		settings = [][2]string{{"memory.max", "40M"}, {"memory.swap.max", "0"}}
	}
	for _, setting := range settings {
		if err := os.WriteFile(filepath.Join(folder, setting[0]), []byte(setting[1]), 0); err != nil {
			t.Error(err)
		}
	}
	w.Write("done", "")
	wait().Exits(137).Prints("started").Says("out of memory", "sets no memory limit").Hides("survived", "limits.memory")
}

func TestSwapCountsAndExecJoinsTheSameCgroups(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		b := delegate(t, w)
		w.Policy(`limits = { memory = "64MiB", cpus = 0.5, pids = 64 }`)
		wait := w.Start(b.shCommand(awaitDone, "--name", "limited"))
		folders := b.awaitCgroups()
		if swap := read(folders["memory"], "memory.swap.max", "memory.memsw.limit_in_bytes"); swap != "0" && swap != "67108864" {
			t.Errorf("swap limit %q", swap)
		}
		if quota := read(folders["cpu"], "cpu.max", "cpu.cfs_quota_us"); quota != "50000" && quota != "50000 100000" {
			t.Errorf("CPU quota %q", quota)
		}
		joined := cgroupsOf(w.Paddock("exec", "limited", "--", "cat", "/proc/self/cgroup").OK().Stdout)
		w.Write("done", "")
		wait().OK()
		for controller, folder := range folders {
			if joined[controller] != folder || !strings.HasPrefix(folder, ownCgroups()[controller]) && !isV2() || w.Exists(folder) {
				t.Errorf("%s: the command was in %s, exec in %s; still there: %t", controller, folder, joined[controller], w.Exists(folder))
			}
		}
	})
}

func TestPidsLimitStopsTheCommandAndSparesInit(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		b := delegate(t, w)
		// The subshell dies of the failed fork. The write after it needs init's broker.
		const script = `(i=0; while [ $i -lt 20 ]; do sleep 600 & i=$((i+1)); done; echo all started); echo alive >after; exit 7`
		w.Policy("limits.pids = 40")
		b.sh(script).Exits(7).Prints("all started")
		w.Native("rm after").OK()
		w.Policy("limits.pids = 8")
		b.sh(script).Exits(7).Says("fork").Hides("all started")
		if w.Read("after") != "alive\n" {
			t.Error("the write after the limit was lost")
		}
	})
}

func TestOneProcessIsEnoughForOneCommand(t *testing.T) {
	w := rig.New(t)
	b := delegate(t, w)
	w.Policy("limits.pids = 1")
	b.sh("echo ran").OK().Prints("ran")
	w.Run(b.program(w.Argv("run", "--", "no-such-program")...)).Exits(127)
	w.Write("data", "\x00not a program")
	w.Write("script", `echo "script got $1"`)
	w.Native("chmod +x data script").OK()
	w.Run(b.program(w.Argv("run", "--", "./data")...)).Exits(126)
	w.Run(b.program(w.Argv("run", "--", "./script", "this")...)).OK().Prints("script got this")
}

func TestCPULimitThrottles(t *testing.T) {
	w := rig.New(t)
	b := delegate(t, w)
	w.Policy("limits.cpus = 0.2")
	result, used := b.measure("workload use-cpu")
	// 300 ms at a fifth of a core take 1.5 s, less the periods begun. Load only adds to it.
	if took, _ := time.ParseDuration(strings.TrimSpace(result.OK().Stdout)); used.CPU < 0.3 || took < 1200*time.Millisecond {
		t.Errorf("%.2f s of CPU time in %v", used.CPU, took)
	}
}

func TestCommandCannotLeaveOrRaiseItsLimits(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		b := delegate(t, w)
		w.Policy("limits.pids = 30")
		wait := w.Start(b.shCommand(`ls -l /proc/self/fd/; ` + awaitDone + `; . ./done; cat /proc/self/cgroup`))
		folder := b.awaitCgroups()["pids"]
		raise := "echo 31 >" + folder + "/pids.max"
		w.Write("next", raise+"; echo 0 >"+filepath.Dir(folder)+"/cgroup.procs; : >tried; until [ -e seen ]; do sleep 0.05; done")
		w.Native("mv next done").OK()
		w.AwaitFile("tried")
		if limit := read(folder, "pids.max"); limit != "30" {
			t.Errorf("pids.max is %q", limit)
		}
		w.Native(raise).OK()
		w.Write("seen", "")
		if r := wait().OK(); cgroupsOf(r.Stdout)["pids"] != folder || strings.Contains(r.Stdout, "cgroup.procs") {
			t.Errorf("started in %s: %v", folder, r)
		}
	})
}

func TestLimitThatCannotBeSetRefusesTheLaunch(t *testing.T) {
	w := rig.New(t)
	for _, limit := range []string{`memory = "1GiB"`, "cpus = 1", "pids = 100"} {
		w.Policy("limits." + limit)
		w.Sh("touch ran").Exits(125).Says("cannot enforce", "as root")
		w.Paddock("plan").Exits(125).Prints("Limits").Says("cannot enforce", "as root")
	}
	if w.Exists("ran") {
		t.Fatal("the command ran")
	}
	delegate(t, w).sh("touch ran").OK()
}

func TestPlanPassesLimitsThatCanBeSet(t *testing.T) {
	w := rig.New(t)
	b := delegate(t, w)
	w.Policy(`limits = { memory = "1.5GiB", cpus = 0.25, pids = 100 }`)
	w.Run(b.program(w.Argv("plan")...)).OK().Prints("Limits")
	b.sh("paddock plan").OK().Prints("Limits")
	w.Policy("limits.timeout = '1m'")
	w.Paddock("plan").OK().Prints("Limits")
}

func TestKilledLaunchersCgroupsGoButLiveOnesStay(t *testing.T) {
	w := rig.New(t)
	b := delegate(t, w)
	w.Policy(`limits = { memory = "64MiB", pids = 64 }`)
	// One shell starts them all, so they share a cgroup as a person's launches do.
	run := "paddock run -- sh -c " + rig.Quote(awaitDone)
	pause := func(file string) string { return "until [ -e " + file + " ]; do sleep 0.05; done\n" }
	wait := w.Start(b.program("/bin/sh", "-c", run+" & live=$!\n"+pause("second")+run+" &\n"+pause("kill")+
		"kill -9 $!\n"+pause("third")+"paddock run -- touch swept && wait $live"))
	live := b.awaitCgroups()["pids"]
	w.Write("second", "")
	killed := b.awaitCgroups()["pids"]
	w.Write("kill", "")
	rig.Await(t, "the killed sandbox to end", func() bool { return read(killed, "cgroup.procs") == "" })
	w.Write("third", "")
	w.AwaitFile("swept")
	rig.Await(t, "the abandoned cgroup to go", func() bool { return !w.Exists(killed) })
	if limit := read(live, "pids.max"); limit != "64" {
		t.Errorf("the live sandbox's pids.max is %q", limit)
	}
	w.Write("done", "")
	wait().OK()
}
