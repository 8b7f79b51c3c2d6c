//go:build integration

package restricted

import (
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// The two ends of a link that exists only between the tests' network namespaces.
const hostIP, neighbourIP = "192.0.2.1", "192.0.2.2"

// neighbour makes a second machine, a network namespace, and returns the way to run a script there.
func neighbour(t *testing.T, w *rig.World) func(script string) rig.Result {
	t.Helper()
	return func(script string) rig.Result {
		cmd := w.Program("sh", "-c", "read linked; "+script)
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		linked, err := cmd.StdinPipe()
		rig.Must(t, err)
		wait := w.Start(cmd)
		defer link(t, cmd)()
		linked.Close()
		return wait()
	}
}

func link(t *testing.T, to *exec.Cmd) (unlink func()) {
	t.Helper()
	namespace, err := netns.GetFromPid(to.Process.Pid)
	rig.Must(t, err)
	pair := &netlink.Veth{LinkAttrs: netlink.NewLinkAttrs(), PeerName: "far", PeerNamespace: netlink.NsFd(namespace)}
	pair.Name = "near"
	rig.Must(t, netlink.LinkAdd(pair))
	far, err := netlink.NewHandleAt(namespace, syscall.NETLINK_ROUTE)
	rig.Must(t, err)
	defer far.Close()
	for _, end := range []struct {
		handle   *netlink.Handle
		name, ip string
	}{{&netlink.Handle{}, "near", hostIP}, {far, "far", neighbourIP}} {
		device, err := end.handle.LinkByName(end.name)
		rig.Must(t, err)
		rig.Must(t, end.handle.AddrAdd(device, &netlink.Addr{IPNet: &net.IPNet{IP: net.ParseIP(end.ip), Mask: net.CIDRMask(24, 32)}}))
		rig.Must(t, end.handle.LinkSetUp(device))
	}
	return func() {
		rig.Must(t, netlink.LinkDel(pair))
		namespace.Close()
	}
}

func TestOtherMachinesCannotReachListeners(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		for name, server := range map[string]*exec.Cmd{
			"native": w.Program("workload", "try", "hold native"),
			"inside": w.Command("run", "--", "workload", "try", "hold inside"),
		} {
			stdin, err := server.StdinPipe()
			rig.Must(t, err)
			wait := w.Start(server)
			w.AwaitFile(name)
			var attempts []string
			for p := range strings.FieldsSeq(w.Read(name)) {
				attempts = append(attempts, "connect "+hostIP+":"+p)
			}
			expect(w, neighbour(t, w)(script(attempts)), name == "native", attempts)
			stdin.Close()
			wait().OK().Prints(": ok")
		}
	})
}

func TestOtherMachinesAreOutOfReach(t *testing.T) {
	hosts(t, func(t *testing.T, w *rig.World) {
		server := w.Program("workload", "try", "hold ports")
		server.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		stdin, err := server.StdinPipe()
		rig.Must(t, err)
		wait := w.Start(server)
		defer link(t, server)()
		w.AwaitFile("ports")
		p := strings.Fields(w.Read("ports"))[0]
		// The same port is open on loopback, which a rule by port alone would confuse.
		w.Policy(`network.allow = ["127.0.0.1:` + p + `"]`)
		refused(w, "connect "+neighbourIP+":"+p, "connect [::ffff:"+neighbourIP+"]:"+p,
			"fastopen "+neighbourIP+":"+p, "sendto "+neighbourIP+":"+p)
		stdin.Close()
		wait().OK()
	})
}
