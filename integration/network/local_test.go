//go:build integration

package network

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() {
	rig.Workload("dev-server", func(args []string) error {
		l, err := net.Listen("tcp", args[0])
		if err != nil {
			return err
		}
		go func() { _ = http.Serve(l, http.HandlerFunc(hello)) }()
		if err := os.WriteFile("address.tmp", []byte(l.Addr().String()), 0o644); err != nil {
			return err
		}
		if err := os.Rename("address.tmp", "address"); err != nil {
			return err
		}
		select {}
	})
}

func devServer(address string) string {
	return "workload dev-server " + address + " & until [ -e address ]; do kill -0 $! || exit; sleep 0.02; done\n"
}

func TestHostLoopbackOpensByAddressAndPort(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		named, other := plainSite(t, "127.0.0.1", hello), plainSite(t, "127.0.0.1", hello)
		script := fmt.Sprintf(`curl -sS %s; curl -sS %s; curl -sS --noproxy '' %[2]s; echo ran`, named.URL, other.URL)
		for _, host := range []string{"127.0.0.1", "localhost"} {
			w.Policy(fmt.Sprintf(`network.allow = ["%s:%d", "%s:%d"]`, host, named.port, remote, other.port))
			w.Sh(script).Prints("hello", "refused", "ran")
		}
		w.Policy("")
		w.Sh(script).Prints("ran").Hides("hello")
		if named.hits.Load() != 2 || other.hits.Load() != 0 {
			t.Errorf("the named port saw %d requests and the other %d", named.hits.Load(), other.hits.Load())
		}
	})
}

func TestLoopbackInsideAlwaysWorks(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		w.Sh(devServer("127.0.0.1:0") + `curl -sS "http://$(cat address)/"`).OK().Prints("hello")
	})
}

func TestPublishOpensAPortToTheHost(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		l, port := listen(t, "127.0.0.1")
		l.Close()
		visit := func(toml, address string) rig.Result {
			w.Native("rm -f address done").OK()
			w.Policy(toml)
			wait := w.Start(w.ShCommand(withPort(port, devServer(address+":$PORT")+"until [ -e done ]; do sleep 0.02; done")))
			w.AwaitFile("address")
			r := w.Native(withPort(port, "curl -sS http://localhost:$PORT/"))
			w.Write("done", "")
			wait().OK()
			return r
		}
		publish := fmt.Sprintf("network.publish = [%d]", port)
		visit(publish, "127.0.0.1").OK().Prints("hello")
		// Without a network namespace, the host's loopback is the sandbox's.
		if w.Namespaces() {
			visit(publish, "[::1]").OK().Prints("hello")
			visit("", "127.0.0.1").Exits(7)
		}
	})
}

func TestPublishMovesFromAPortInUse(t *testing.T) {
	w := rig.New(t)
	_, port := listen(t, "127.0.0.1")
	w.Policy(fmt.Sprintf("network.publish = [%d]", port))
	cmd := w.ShCommand(withPort(port, devServer("127.0.0.1:$PORT")+"until [ -e done ]; do sleep 0.02; done"))
	stderr, err := os.Create(w.Outside + "/stderr")
	rig.Must(t, err)
	defer stderr.Close()
	cmd.Stderr = stderr
	wait := w.Start(cmd)
	w.AwaitFile("address")
	_, rest, said := strings.Cut(w.Read(stderr.Name()), fmt.Sprintf("port %d is taken, so the sandbox's is published at ", port))
	if !said {
		t.Fatalf("paddock did not say where: %s", w.Read(stderr.Name()))
	}
	w.Native("curl -sS http://" + strings.Fields(rest)[0]).OK().Prints("hello")
	w.Write("done", "")
	wait().OK()
}

func TestOnlyNamedHostSocketsOpen(t *testing.T) {
	rig.Each(t, func(t *testing.T, w *rig.World) {
		script := "echo ran"
		for _, name := range []string{"named", "other"} {
			path := w.Outside + "/" + name + ".sock"
			l, err := net.Listen("unix", path)
			rig.Must(t, err)
			t.Cleanup(func() { l.Close() })
			rig.Must(t, os.Chown(path, w.UID, w.UID))
			go func() { _ = http.Serve(l, http.HandlerFunc(hello)) }()
			script += fmt.Sprintf("; curl -sS --noproxy '*' --unix-socket %s http://%s/", path, name)
		}
		w.Native(script).Prints("hello from named", "hello from other")
		w.Sh(script).Prints("ran").Hides("hello")
		w.Policy(fmt.Sprintf(`network.sockets = ["%s/named.sock"]`, w.Outside))
		w.Sh(script).Prints("hello from named").Hides("hello from other")
	})
}

func TestSharedNetworkNeedsNoProxy(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		s := plainSite(t, remote, hello)
		script := withPort(s.port, `echo "proxy=$HTTPS_PROXY."; curl -sS --noproxy '*' http://allowed.test:$PORT/`)
		w.Sh(script).Prints("proxy=http").Hides("hello")
		w.Policy("network.shared = true")
		w.Sh(script).OK().Prints("proxy=.", "hello")
	})
}
