package network

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// firstEphemeralPort starts the range that the kernel picks from. Test suites listen there, for nobody else.
	firstEphemeralPort = 32768
	mostProcesses      = 4096
)

// Servers maps each TCP port on which a descendant of init listens, in init's network, to that program's name.
// The listeners that the launcher holds there belong to no descendant, and are left out.
func Servers(initPID int) map[int]string {
	first := strconv.Itoa(initPID)
	listening, servers := listeningSockets(first), map[int]string{}
	queue := childrenOf(first)
	for i := 0; i < min(len(queue), mostProcesses) && len(listening) > 0; i++ {
		dir := "/proc/" + queue[i]
		files, _ := os.ReadDir(dir + "/fd")
		for _, file := range files {
			link, _ := os.Readlink(dir + "/fd/" + file.Name())
			if port, ok := listening[link]; ok {
				name, _ := os.ReadFile(dir + "/comm")
				servers[port] = strings.TrimSpace(string(name))
				delete(listening, link)
			}
		}
		queue = append(queue, childrenOf(queue[i])...)
	}
	return servers
}

// listeningSockets maps sockets, spelt as in /proc/PID/fd, to their ports.
func listeningSockets(pid string) map[string]int {
	const localField, stateField, inodeField, listenState = 1, 3, 9, "0A"
	sockets := map[string]int{}
	for _, table := range []string{"tcp", "tcp6"} {
		content, _ := os.ReadFile("/proc/" + pid + "/net/" + table)
		for line := range strings.Lines(string(content)) {
			fields := strings.Fields(line)
			if len(fields) <= inodeField || fields[stateField] != listenState {
				continue
			}
			_, hex, _ := strings.Cut(fields[localField], ":")
			if port, err := strconv.ParseUint(hex, 16, 16); err == nil && port < firstEphemeralPort {
				sockets["socket:["+fields[inodeField]+"]"] = int(port)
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
