//go:build integration

package network

import (
	"crypto/ed25519"
	"io"
	"net"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// gitServer answers every ssh session with the repository of origin.
func gitServer(t *testing.T, origin *rig.World) (port int) {
	_, private, err := ed25519.GenerateKey(nil)
	rig.Must(t, err)
	hostKey, err := ssh.NewSignerFromKey(private)
	rig.Must(t, err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(hostKey)
	l, port := listen(t, remote)
	go serve(l, func(conn net.Conn) {
		_, sessions, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for session := range sessions {
			if channel, requests, err := session.Accept(); err == nil {
				uploadPack(origin, channel, requests)
			}
		}
	})
	return port
}

func uploadPack(origin *rig.World, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	for request := range requests {
		_ = request.Reply(request.Type == "exec", nil)
		if request.Type == "exec" {
			break
		}
	}
	git := origin.Program("git", "upload-pack", ".")
	git.Stdout = channel
	stdin, _ := git.StdinPipe()
	go func() { _, _ = io.Copy(stdin, channel); stdin.Close() }()
	if git.Run() == nil {
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
	}
}

func TestGitOverSSH(t *testing.T) {
	rig.Need(t, "ssh")
	origin := rig.New(t)
	origin.Write("file", "from the origin")
	origin.Git()
	port := gitServer(t, origin)
	rig.Each(t, func(t *testing.T, w *rig.World) {
		w.Policy(allow(port, "allowed.test"))
		w.Sh(withPort(port, `cd "${TMPDIR:-/tmp}" && git clone -q ssh://git@allowed.test:$PORT/r && cat r/file ~/.ssh_known_hosts`)).
			OK().Prints("from the origin", "ssh-ed25519")
		w.Sh(withPort(port, "git ls-remote ssh://git@denied.test:$PORT/r")).Exits(128).Says("the sandbox refused denied.test", "network.allow")
	})
}
