//go:build integration

package enforce

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
	"github.com/paddock-sandbox/paddock/policy"
)

// farHost exists only behind the test's stand-in for a company's proxy.
const farHost = "db.example.test:5432"

// uses are one act for each feature. The test judges those that only the host can see.
func uses() []act {
	read := func(path, text string) error {
		content, err := os.ReadFile(path)
		return want(content, text, err)
	}
	return []act{
		{"proposals", func(scene) error { return os.WriteFile("package.json", []byte(`{"name":"new"}`), 0o644) }},
		{"undo", func(scene) error { return os.Remove("precious") }},
		{"hard links", func(scene) error { return os.WriteFile("linked", []byte("changed"), 0o644) }},
		{"direct TCP", func(scene) error { return hear("tcp", farHost, "") }},
		{"live folders", func(s scene) error { return read(s.Shown+"/file", "nearby") }},
		{"caches", func(scene) error {
			cache := os.Getenv("HOME") + "/.m2/repository"
			return errors.Join(read(cache+"/fetched", "by the host"), create(cache+"/added"))
		}},
	}
}

func init() { perform("uses", uses) }

func TestOnlyTheExpectedFeaturesAreMissing(t *testing.T) {
	w := rig.New(t)
	m := describe(w)
	tryFeatures(t, world{w, m, m.User})
	if !reflect.DeepEqual(m.User, *m.Root) {
		tryFeatures(t, world{rig.New(t, rig.AsRoot), m, *m.Root})
	}
}

func tryFeatures(t *testing.T, w world) {
	s := scene{Shown: w.Path("~/sibling")}
	w.Write("~/sibling/file", "nearby")
	w.Write("package.json", "{}")
	w.Write("precious", "mine")
	w.Write(w.Outside+"/store", "stored")
	rig.Must(t, os.Link(w.Outside+"/store", w.Path("linked")))
	w.Write("~/.m2/repository/fetched", "by the host")
	w.Setenv("HTTPS_PROXY", "http://"+serveTunnels(t))
	rules := fmt.Sprintf("network.allow = [%q]", farHost)
	w.Policy(rules)

	var command []string
	for _, word := range s.argv("uses") {
		command = append(command, rig.Quote(word))
	}
	var allowed rig.Result
	result := interrupt(w, strings.Join(command, " "), func() { allowed = w.Paddock("allow", "read", s.Shown).OK() })
	if w.want.States["protected config"] == policy.Unavailable {
		result.Exits(123).Says("package.json")
	} else {
		result.OK()
	}
	failed := failures(t, result, uses())
	works := map[string]bool{
		"proposals":  failed["proposals"] != "" && strings.Contains(w.Paddock("proposals", "list").OK().Stdout, "package.json"),
		"hard links": w.Read("linked") == "changed" && w.Read(w.Outside+"/store") == "stored",
		"direct TCP": failed["direct TCP"] == "",
		// Where nothing holds reads, the folder was never closed.
		"live folders": failed["live folders"] == "" && !w.want.Opens("reads", "read hidden"),
		"caches":       failed["caches"] == "" && !w.Exists("~/.m2/repository/added"),
	}
	if w.Exists("precious") {
		t.Fatalf("the file was not removed: %v", result)
	}
	undone := w.Paddock("undo")
	works["undo"] = undone.Code == 0 && w.Exists("precious") && w.Read("linked") == "stored"

	if w.want.Namespaces || w.machine.Broker { // elsewhere such a rule refuses the launch
		w.Policy(`read.deny = ["**/.env"]`)
		late := interrupt(w, "cat api/seen api/.env", func() { w.Write("api/seen", "visible"); w.Write("api/.env", "hunter2") }).Prints("visible")
		works["late denies"] = !strings.Contains(late.Stdout, "hunter2") && strings.Contains(late.Stderr, "Permission denied")
	}
	for _, name := range machine.Features() {
		if works[name] == slices.Contains(w.want.Lacks, name) {
			t.Errorf("%s: works = %t\n%v\n%v\n%v", name, works[name], result, allowed, undone)
		}
	}
}

// interrupt runs a script in a sandbox that was started before the person did something.
func interrupt(w world, script string, meanwhile func()) rig.Result {
	cmd := w.ShCommand(": >up; read line; rm up; " + script)
	stdin, err := cmd.StdinPipe()
	rig.Must(w.TB, err)
	wait := w.Start(cmd)
	w.AwaitFile("up")
	meanwhile()
	rig.Must(w.TB, stdin.Close())
	return wait()
}

// serveTunnels answers every CONNECT with the greeting.
func serveTunnels(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n", greeting)
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}
