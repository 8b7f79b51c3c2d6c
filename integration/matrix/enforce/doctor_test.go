//go:build integration

package enforce

import (
	"maps"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
	"github.com/paddock-sandbox/paddock/policy"
)

func TestDoctorSaysWhatIsExpected(t *testing.T) {
	users(t, func(t *testing.T, w world) {
		found := examine(w.World, w.Paddock("doctor", "--json"))
		host := found.Host
		if !w.machine.Runs(host.Kernel, host.LandlockABI) || host.Broker != w.machine.Broker || host.Namespaces != w.want.Namespaces {
			t.Errorf("doctor found %+v, want %+v", host, w.machine)
		}
		if got := states(found.Protections); !maps.Equal(got, w.want.States) || found.Strict != (len(w.want.Lost()) == 0) {
			t.Errorf("doctor found %v and strict = %t, want %v", got, found.Strict, w.want.States)
		}
		for _, p := range found.Protections {
			if p.State != policy.Enforced && (p.Cause == "" || p.Remedy == "") {
				t.Errorf("no cause or no remedy: %+v", p)
			}
		}
		if got := lacking(found.Features); !slices.Equal(got, w.want.Lacks) || len(found.Features) != len(machine.Features()) {
			t.Errorf("doctor found %+v, want all but %q", found.Features, w.want.Lacks)
		}
		trials := map[string]bool{
			"start a sandbox": true, "write in the project": true,
			"write outside it":        !w.want.Opens("writes", "create hidden"),
			"create protected config": !w.want.Opens("protected config", "create absent"),
		}
		for _, trial := range found.Trials {
			if ok, known := trials[trial.Name]; known && ok != trial.OK {
				t.Errorf("want ok = %t: %+v", ok, trial)
			}
			delete(trials, trial.Name)
		}
		if len(trials) > 0 {
			t.Errorf("doctor did not try %v", trials)
		}
		if w.machine.AppArmor && w.UID != 0 {
			checkProfile(t, w)
		}
	})
}

// checkProfile loads the shipped profile. It runs only in the guest that is built for it.
func checkProfile(t *testing.T, w world) {
	namespaces := func(binary string) bool {
		return examine(w.World, w.Run(w.Program(binary, "doctor", "--json", "--strict"))).Host.Namespaces
	}
	const installed = "/usr/bin/paddock"
	if namespaces(installed) {
		t.Error("the installed binary has namespaces without its profile")
	}
	rig.New(t, rig.AsRoot).Native("apparmor_parser --skip-cache --replace /payload/apparmor/paddock").OK()
	if !namespaces(installed) || namespaces(rig.Binary()) {
		t.Error("the profile must give namespaces to the installed binary, and to no other")
	}
}

func TestWhatCannotBeEnforcedRefusesToStart(t *testing.T) {
	users(t, func(t *testing.T, w world) {
		w.Write("denied", "hunter2")
		w.Write("other", "visible")
		// reasons is empty where the command must run.
		launch := func(rules, script string, reasons []string, flags ...string) (result rig.Result, ran bool) {
			t.Helper()
			w.Policy(rules)
			result = w.Sh("cat other; "+script, flags...)
			if len(reasons) > 0 {
				result.Exits(125).Says(append(reasons, "refusing to start")...).Hides("visible")
				return result, false
			}
			return result.OK().Prints("visible"), true
		}
		unless := func(holds bool, reasons ...string) []string {
			if holds {
				return nil
			}
			return reasons
		}
		const peek, poke = "cat denied || echo closed", "echo x >>denied || echo closed"
		control, _ := launch("", peek+"; "+poke, nil)
		control.Prints("hunter2").Hides("closed")

		lost := w.want.Lost()
		if !w.machine.Broker {
			// This refusal comes before namespaces are tried, so it names what is lost even with them.
			lost = []string{"protected config", "host sockets"}
		}
		reasons := lost
		if !w.machine.UsesLandlock(w.want) {
			reasons = []string{`posture "deny" needs Landlock`}
		}
		if result, ran := launch("", poke, reasons, "--posture", "deny"); ran {
			result.Prints("closed")
		}
		launch("", "", lost, "--strict")
		canDeny := w.machine.Broker && (w.want.Namespaces || w.machine.UsesLandlock(w.want))
		if result, ran := launch(`read.deny = ["denied"]`, peek, unless(w.want.Namespaces || canDeny, "read.deny", "policy.toml:2")); ran {
			result.Prints("closed").Hides("hunter2")
		}
		if result, ran := launch(`write.deny = ["denied"]`, poke, unless(canDeny, "write.deny", "policy.toml:2")); ran {
			result.Prints("closed")
		}
	})
}
