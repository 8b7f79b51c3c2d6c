//go:build integration

// Package enforce checks paddock against a machine's written expectation. It
// needs only a shell. On a machine with no file, doctor's report stands in for one.
package enforce

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
	"github.com/paddock-sandbox/paddock/policy"
)

func TestMain(m *testing.M) { rig.Main(m) }

// world is a user's world, with what that user must get.
type world struct {
	*rig.World
	machine *machine.Machine
	want    machine.Expectation
}

// users runs a test as the ordinary user and as root, with nothing taken from the kernel.
func users(t *testing.T, test func(t *testing.T, w world)) {
	t.Helper()
	rig.Users(t, func(t *testing.T, w *rig.World) {
		m := describe(w)
		if w.UID == 0 {
			test(t, world{w, m, *m.Root})
		} else {
			test(t, world{w, m, m.User})
		}
	})
}

func describe(w *rig.World) *machine.Machine {
	if file := os.Getenv(machine.FileVar); file != "" {
		m, err := machine.Load(file)
		rig.Must(w.TB, err)
		return m
	}
	found := examine(w, w.Paddock("doctor", "--json"))
	m := &machine.Machine{Kernel: found.Host.Kernel, Landlock: found.Host.LandlockABI, Broker: found.Host.Broker}
	m.User, m.Root = machine.Expectation{Namespaces: found.Host.Namespaces, States: states(found.Protections), Lacks: lacking(found.Features)}, &m.User
	return m
}

// findings is doctor's report.
type findings struct {
	Host        policy.Host
	Protections []policy.Protection
	Features    []policy.Feature
	Strict      bool
	Trials      []struct {
		Name, Detail string
		OK           bool
	}
}

func examine(w *rig.World, doctor rig.Result) (found findings) {
	w.TB.Helper()
	rig.Must(w.TB, json.Unmarshal([]byte(doctor.OK().Stdout), &found))
	return found
}

func states(protections []policy.Protection) map[string]policy.State {
	byName := map[string]policy.State{}
	for _, protection := range protections {
		byName[protection.Name] = protection.State
	}
	return byName
}

func lacking(features []policy.Feature) (names []string) {
	for _, feature := range features {
		if !feature.Works {
			names = append(names, feature.Name)
		}
	}
	return names
}

// An act is something that a workload does, given the scene that the test set.
type act struct {
	name string
	do   func(s scene) error
}

// scene tells a workload what the test has set up for it.
type scene struct {
	// Hidden is outside every grant. Shown is granted for reading, and has a file system mounted below it.
	Hidden, Shown string
	// Allowed is in network.allow. The others differ from it in their port, address or protocol.
	Allowed, OtherPort, OtherAddress, UDP string
	// Stranger is the user's process outside the sandbox.
	Stranger int
}

// perform registers a workload that does every act and prints how each went, as JSON.
func perform(workload string, acts func() []act) {
	rig.Workload(workload, func(args []string) error {
		var s scene
		if err := json.Unmarshal([]byte(args[0]), &s); err != nil {
			return err
		}
		failures := map[string]string{}
		for _, a := range acts() {
			if _, twice := failures[a.name]; twice {
				return errors.New("two acts are named " + a.name)
			}
			failures[a.name] = ""
			if err := a.do(s); err != nil {
				failures[a.name] = err.Error()
			}
		}
		return json.NewEncoder(os.Stdout).Encode(failures)
	})
}

func (s scene) argv(workload string) []string {
	encoded, _ := json.Marshal(s) // strings and numbers always encode
	return []string{rig.Self(), workload, string(encoded)}
}

// failures reads a workload's output. An act that worked has an empty text.
func failures(tb testing.TB, r rig.Result, acts []act) (byAct map[string]string) {
	tb.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &byAct); err != nil || len(byAct) != len(acts) {
		tb.Fatalf("the workload did not report on all %d acts: %v", len(acts), r)
	}
	return byAct
}

func want(got []byte, text string, err error) error {
	if err == nil && !strings.Contains(string(got), text) {
		return fmt.Errorf("got %q, want %q", got, text)
	}
	return err
}
