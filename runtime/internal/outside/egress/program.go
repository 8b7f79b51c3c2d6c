package egress

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// programAt names the descendant of init that holds the socket with that address.
func programAt(initPID int, from net.Addr) string {
	address, err := netip.ParseAddrPort(from.String())
	if err != nil || initPID == 0 {
		return ""
	}
	first := strconv.Itoa(initPID)
	sockets := socketsOnPort("/proc/"+first+"/net/"+from.Network(), address.Port())
	const mostProcesses = 4096
	queue := childrenOf(first)
	for i := 0; i < min(len(queue), mostProcesses); i++ {
		dir := "/proc/" + queue[i]
		files, _ := os.ReadDir(dir + "/fd")
		for _, file := range files {
			if link, _ := os.Readlink(dir + "/fd/" + file.Name()); sockets[link] {
				name, _ := os.ReadFile(dir + "/comm")
				return strings.TrimSpace(string(name))
			}
		}
		queue = append(queue, childrenOf(queue[i])...)
	}
	return ""
}

// socketsOnPort reads a protocol's tables, which show the network namespace of the process that
// they are asked of. It spells the sockets as /proc/PID/fd does.
func socketsOnPort(table string, port uint16) map[string]bool {
	sockets, suffix := map[string]bool{}, fmt.Sprintf(":%04X", port)
	for _, path := range []string{table, table + "6"} {
		content, _ := os.ReadFile(path)
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) > 9 && strings.HasSuffix(fields[1], suffix) {
				sockets["socket:["+fields[9]+"]"] = true
			}
		}
	}
	return sockets
}

func childrenOf(pid string) (children []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		content, _ := os.ReadFile(list)
		children = append(children, strings.Fields(string(content))...)
	}
	return children
}
