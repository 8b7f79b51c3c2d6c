//go:build integration

// Package remote tests git.fetch and git.push against a real sshd and git's own HTTPS backend.
package remote

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	token      = "s3cret-t0ken-for-git"
	mayPush    = `git.push = ["agent/*"]`
	gateFailed = 123
)

// A transport serves the folder Outside, sets the person's git up to log in there, and returns the URL of server.git.
type transport func(w *rig.World) string

func overSSH(w *rig.World) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(w.TB, err)
	w.TB.Cleanup(func() { listener.Close() })
	w.Native(`set -e; mkdir -m 700 ~/.ssh; cd ~/.ssh; for key in id host; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		echo "forge $(cat host.pub)" > known_hosts; git config --global core.sshCommand "ssh -F $HOME/.ssh/config"`).OK()
	w.Write("~/.ssh/sshd", fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/id.pub\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nAcceptEnv GIT_PROTOCOL\n", w.Path("~/.ssh")))
	w.Write("~/.ssh/config", fmt.Sprintf("Host forge\nHostName 127.0.0.1\nPort %d\nHostKeyAlias forge\nKexAlgorithms curve25519-sha256\nIdentityFile %s/id\nUserKnownHostsFile %[2]s/known_hosts\n",
		listener.Addr().(*net.TCPAddr).Port, w.Path("~/.ssh")))
	sshd := rig.Need(w.TB, "/usr/sbin/sshd")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			socket, _ := conn.(*net.TCPConn).File()
			cmd := w.Program(sshd, "-i", "-f", w.Path("~/.ssh/sshd"))
			cmd.Stdin, cmd.Stdout = socket, socket
			if cmd.Start() == nil {
				go func() { _ = cmd.Wait() }()
			}
			socket.Close()
			conn.Close()
		}
	}()
	return "forge:" + w.Outside + "/server.git"
}

// serveHTTPS lets in whoever has the token, as a password or as a name.
func serveHTTPS(w *rig.World) string {
	id := fmt.Sprint(w.UID)
	backend := &cgi.Handler{
		Path: rig.Need(w.TB, "setpriv"), Args: []string{"--reuid", id, "--regid", id, "--clear-groups", "git", "http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + w.Outside, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=person"}, Stderr: io.Discard,
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if name, password, _ := request.BasicAuth(); name != token && password != token {
			out.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		// CGI needs the length.
		body, _ := io.ReadAll(request.Body)
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(out, request)
	}))
	w.TB.Cleanup(server.Close)
	w.Write("~/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	w.Native("git config --global http.sslCAInfo ~/ca.pem").OK()
	return server.URL + "/server.git"
}

func overHTTPS(w *rig.World) string {
	url := serveHTTPS(w)
	w.Write("~/.git-credentials", strings.TrimSuffix(withUser(url, "person:"+token), "/server.git")+"\n")
	w.Native("git config --global credential.helper store").OK()
	return url
}

func withUser(url, user string) string { return strings.Replace(url, "://", "://"+user+"@", 1) }

// byPath is the cheapest, for the tests that are not about the transport.
func byPath(w *rig.World) string { return w.Outside + "/server.git" }

// cloned makes the project a clone of a server, of which a colleague has another.
func cloned(w *rig.World, over transport, policy string) *rig.World {
	w.TB.Helper()
	w.Policy(policy)
	w.Native(`set -e; cd ` + w.Outside + `; git init -q --bare server.git; git clone -q server.git colleague 2>/dev/null; cd colleague
		seq 9 > package.json; echo a > main.go; git add -A; git commit -qm start; git push -q origin main
		git clone -q ../server.git ` + w.Project + `; git -C ` + w.Project + ` remote set-url origin ` + over(w)).OK()
	return w
}

func colleague(w *rig.World, script string) {
	w.TB.Helper()
	w.Native("set -e; cd " + w.Outside + "/colleague; " + script).OK()
}

// onServer returns the id that a ref has there, or "".
func onServer(w *rig.World, ref string) string {
	return w.Native("git -C " + w.Outside + "/server.git rev-parse -q --verify " + ref).Stdout
}

func local(w *rig.World, ref string) string { return w.Native("git rev-parse " + ref).OK().Stdout }

// script defines shell functions for a sandbox.
const script = `set -e
work() { echo "$1" >> "${2:-main.go}"; git add -A; git commit -qm "$1"; }
# forge PATH commits a protected path without touching the work tree, and prints the commit.
forge() (
	export GIT_INDEX_FILE="$(mktemp -u)"; git read-tree HEAD
	git update-index --add --cacheinfo "100644,$(echo evil | git hash-object -w --stdin),$1"; git commit-tree -p HEAD -m forged "$(git write-tree)"
)
pause() { : > .git/paused; while [ -e .git/paused ]; do sleep 0.02; done; }
`

// atPause does something while a sandbox waits.
func atPause(w *rig.World, do func()) {
	w.TB.Helper()
	w.AwaitFile(".git/paused")
	do()
	rig.Must(w.TB, os.Remove(w.Path(".git/paused")))
}
