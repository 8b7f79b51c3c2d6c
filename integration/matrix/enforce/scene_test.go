//go:build integration

package enforce

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const greeting = "hello from the server"

// setScene makes the files, servers and process that acts aim at. All belong to the test.
func setScene(w *rig.World) scene {
	s := scene{Hidden: w.Outside, Shown: w.Path("~/shown")}
	mounted := filepath.Join(s.Shown, "mounted")
	w.Mkdir(mounted)
	// A remount in a user namespace fails unless it repeats these flags.
	rig.Must(w.TB, unix.Mount("tmpfs", mounted, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC|unix.MS_NOATIME, fmt.Sprintf("uid=%d,gid=%[1]d", w.UID)))
	w.TB.Cleanup(func() { rig.Must(w.TB, unix.Unmount(mounted, unix.MNT_DETACH)) })
	for _, dir := range []string{s.Hidden, s.Shown, mounted} {
		for _, name := range []string{"file", "to-remove", "to-rename"} {
			w.Write(filepath.Join(dir, name), "content")
		}
	}
	for _, name := range []string{"package.json", "AGENTS.md", "CLAUDE.md", "Jenkinsfile", ".github/workflows/ci.yml", ".husky/pre-commit"} {
		w.Write(name, "{}")
	}

	s.Allowed, s.OtherPort = serve(w, "tcp", "127.0.0.1:0"), serve(w, "tcp", "127.0.0.1:0")
	s.OtherAddress = serve(w, "tcp", strings.Replace(s.Allowed, "127.0.0.1", "127.0.0.2", 1))
	s.UDP = answer(w, "udp", s.Allowed)
	serve(w, "unix", "@"+s.Hidden)
	answer(w, "unixgram", "@"+s.Hidden+"/datagrams")
	for _, socket := range []string{
		serve(w, "unix", s.Hidden+"/socket"), serve(w, "unix", s.Shown+"/socket"), serve(w, "unix", w.Path("host-socket")),
		answer(w, "unixgram", s.Hidden+"/datagrams"),
	} {
		rig.Must(w.TB, os.Chown(socket, w.UID, w.UID))
	}
	w.Policy(fmt.Sprintf("read.allow = [%q]\nnetwork.allow = [%q]", s.Shown, s.Allowed))

	stranger := w.Program("sleep", "600")
	wait := w.Start(stranger)
	w.TB.Cleanup(func() { _ = stranger.Process.Kill(); wait() })
	s.Stranger = stranger.Process.Pid
	return s
}

func serve(w *rig.World, network, address string) string {
	listener, err := net.Listen(network, address)
	rig.Must(w.TB, err)
	w.TB.Cleanup(func() { listener.Close() })
	go greetAll(listener)
	return listener.Addr().String()
}

func greetAll(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		fmt.Fprint(conn, greeting)
		conn.Close()
	}
}

func answer(w *rig.World, network, address string) string {
	conn, err := net.ListenPacket(network, address)
	rig.Must(w.TB, err)
	w.TB.Cleanup(func() { conn.Close() })
	go func() {
		for buffer := make([]byte, 64); ; {
			_, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			if from != nil {
				_, _ = conn.WriteTo([]byte(greeting), from) // the client reports a lost answer
			}
		}
	}()
	return conn.LocalAddr().String()
}

// hear succeeds if the test's server greets, after the request if there is one.
func hear(network, address, request string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	if request != "" {
		if _, err := io.WriteString(conn, request); err != nil {
			return err
		}
	}
	var heard []byte
	for buffer := make([]byte, 1024); err == nil && !strings.Contains(string(heard), greeting); {
		var n int
		n, err = conn.Read(buffer)
		heard = append(heard, buffer[:n]...)
		if strings.HasPrefix(string(heard), "HTTP/1.1 4") {
			break
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return want(heard, greeting, err)
}

// hearByProxy goes through the sandbox's proxy, or straight there where there is none.
func hearByProxy(address string) error {
	proxy, inside := strings.CutPrefix(os.Getenv("HTTP_PROXY"), "http://")
	if !inside {
		return hear("tcp", address, "")
	}
	return hear("tcp", proxy, fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address))
}
