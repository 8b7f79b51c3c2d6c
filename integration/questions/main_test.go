//go:build integration

// Package questions_test asks and answers: the verbs, the live sandbox, watching, and first settings.
package questions_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type question struct {
	ID, Count                                     int
	Sandbox, Operation, Target, Program, Proposal string
}

func (q question) id() string { return strconv.Itoa(q.ID) }

func waiting(w *rig.World) (list []question) {
	w.TB.Helper()
	for line := range strings.Lines(w.Paddock("questions", "--json").OK().Stdout) {
		var q question
		rig.Must(w.TB, json.Unmarshal([]byte(line), &q))
		list = append(list, q)
	}
	return list
}

// asked waits for the question about a target.
func asked(w *rig.World, operation, target string) (found question) {
	w.TB.Helper()
	rig.Await(w.TB, "a question to "+operation+" "+target, func() bool {
		for _, q := range waiting(w) {
			if q.Operation == operation && q.Target == target {
				found = q
			}
		}
		return found.ID != 0
	})
	return found
}

// box is a sandbox that idles until it is ended.
type box struct {
	*rig.World
	name string
	end  func() rig.Result
}

func startBox(w *rig.World, name string, flags ...string) box {
	w.TB.Helper()
	cmd := w.ShCommand("echo up; exec cat", append([]string{"--name", name}, flags...)...)
	stdin, err := cmd.StdinPipe()
	rig.Must(w.TB, err)
	stdout, err := cmd.StdoutPipe()
	rig.Must(w.TB, err)
	wait := w.Start(cmd)
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		w.TB.Fatal(wait())
	}
	b := box{w, name, func() rig.Result { stdin.Close(); return wait() }}
	w.TB.Cleanup(func() {
		if cmd.ProcessState == nil {
			b.end()
		}
	})
	return b
}

func (b box) sh(script string) rig.Result {
	b.TB.Helper()
	return b.Paddock("exec", b.name, "--", "sh", "-c", script)
}

// server answers on a port of the host that no policy names.
func server(tb testing.TB) (address string) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "REACHED") }))
	tb.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

func get(address string) string { return "curl -fsS http://" + address + "/ || echo FAILED" }

// fetch gets a page as a browser on the host would, or "".
func fetch(address string) string {
	response, err := http.Get("http://" + address + "/")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// freePort is below the ports that the kernel hands out, as a development server's is.
func freePort(tb testing.TB) string {
	for port := 8100; port < 8200; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			return strconv.Itoa(port)
		}
	}
	tb.Fatal("no port is free")
	return ""
}

type event struct {
	Type, Sandbox string
	Question      question
	Change        struct{ Verb, Path string }
}

// watch starts `paddock watch --json`. next returns the next event of a type.
func watch(w *rig.World) (next func(kind string) event, stop func()) {
	cmd := w.Command("watch", "--json")
	stdout, err := cmd.StdoutPipe()
	rig.Must(w.TB, err)
	wait := w.Start(cmd)
	stop = func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Kill()
			wait()
		}
	}
	w.TB.Cleanup(stop)
	w.AwaitFile(w.Getenv("XDG_RUNTIME_DIR") + "/paddock/.watching")
	events := json.NewDecoder(stdout)
	return func(kind string) (e event) {
		w.TB.Helper()
		for e.Type != kind {
			e = event{}
			rig.Must(w.TB, events.Decode(&e))
		}
		return e
	}, stop
}
