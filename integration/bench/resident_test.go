//go:build integration

package bench_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/integration/internal/transfer"
)

func init() { rig.Workload("downloader", downloader) }

// downloader makes a new connection for each size on stdin, and prints the nanoseconds it took.
func downloader(args []string) error {
	buffer := make([]byte, 256<<10)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		size, _ := strconv.Atoi(lines.Text())
		began := time.Now()
		conn, err := transfer.Reach(args[0])
		if err != nil {
			return err
		}
		if err := transfer.Download(conn, size, buffer); err != nil {
			return err
		}
		fmt.Println(time.Since(began).Nanoseconds())
		conn.Close()
	}
	return nil
}

// converse starts a command that answers each number with a number, and keeps it until the case ends.
func (p *project) converse(cmd *exec.Cmd) (ask func(int) int) {
	stdin, err := cmd.StdinPipe()
	rig.Must(p.TB, err)
	stdout, err := cmd.StdoutPipe()
	rig.Must(p.TB, err)
	wait := p.Start(cmd)
	p.TB.Cleanup(func() { stdin.Close(); wait().OK() })
	lines := bufio.NewReader(stdout)
	ask = func(question int) (answer int) {
		fmt.Fprintln(stdin, question)
		_, err := fmt.Fscanln(lines, &answer)
		rig.Must(p.TB, err)
		return answer
	}
	ask(1)
	return ask
}

func proxy(b *testing.B) []figures.Row {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	rig.Must(b, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { defer conn.Close(); transfer.Source(conn) }()
		}
	}()
	p, target := newProject(b), listener.Addr().String()
	p.rules(nil, []string{target})
	contenders, clients := []string{native, figures.Paddock, figures.Restricted, figures.Runtime}, map[string]func(int) int{}
	for _, contender := range contenders {
		clients[contender] = p.converse(p.under(contender, rig.Self(), "downloader", target))
	}
	download := func(rounds, size int) map[string]float64 {
		return interleave(rounds, contenders, func(contender string, _ int) (float64, bool) {
			return milliseconds(time.Duration(clients[contender](size))), true
		})
	}
	return []figures.Row{
		against(native, "Download 256 MiB by proxy", "ms", figures.Target{Ratio: 2}, download(9, 256<<20)),
		against(native, "New connection by proxy", "ms", figures.Target{Extra: 1}, download(300, 1)),
	}
}

func memory(b *testing.B) []figures.Row {
	p, roots := newProject(b), map[string]int{}
	for _, contender := range sandboxes {
		cmd := p.under(contender, "cat")
		p.converse(cmd)
		roots[contender] = cmd.Process.Pid
	}
	time.Sleep(time.Second)
	medians := interleave(3, sandboxes, func(contender string, _ int) (float64, bool) {
		return residentMiB(p.Native("ps -e -o pid=,ppid=,rss=,comm=").OK().Stdout, roots[contender]), true
	})
	return []figures.Row{against(figures.Bubblewrap, "Idle memory", "MiB", figures.Target{Value: 40}, medians)}
}

// residentMiB adds up a process and those below it, but for the command.
func residentMiB(processes string, root int) (total float64) {
	for line := range strings.Lines(processes) {
		var pid, parent, kib int
		var name string
		_, _ = fmt.Sscan(line, &pid, &parent, &kib, &name)
		if pid == root && name != "cat" {
			total += float64(kib) / 1024
		}
		if parent == root {
			total += residentMiB(processes, pid)
		}
	}
	return total
}
