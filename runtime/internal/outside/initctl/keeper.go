package initctl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/remove"
	"github.com/paddock-sandbox/paddock/internal/threads"
	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

const (
	keeperName = "paddock-keeper"
	lifelineFD = wire.InitFD + 1
	// These are how many threads each may need at once.
	keeperThreads, launcherThreads = 2, 5
)

// Dispatch runs this process as the keeper, and never returns, if it was started as that.
func Dispatch() {
	if len(os.Args) != 2 || os.Args[0] != keeperName {
		return
	}
	flags, err := strconv.ParseUint(os.Args[1], 10, 64)
	if err == nil {
		err = runKeeper(wire.Namespaces(flags))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "paddock: keeper:", err)
		os.Exit(wire.ExitRefused)
	}
	os.Exit(0)
}

// runKeeper starts init, and kills whatever is left when init or the launcher is gone.
func runKeeper(namespaces wire.Namespaces) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	unix.CloseOnExec(lifelineFD)
	proctree.Mark()
	initPID, err := forkInit("/proc/self/exe", namespaces, []uintptr{0, 1, 2, wire.InitFD})
	if err != nil {
		conn, connErr := wire.FromFile(os.NewFile(wire.InitFD, "wire"))
		if connErr != nil {
			return errors.Join(err, connErr)
		}
		return conn.Send(wire.Message{Hello: &wire.Hello{Failure: err.Error()}})
	}
	// Init stays in the caller's process group. The keeper leaves, to outlive a kill of that group.
	_, _ = unix.Setsid()
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	unix.Close(wire.InitFD)
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)

	_ = threads.Reserve(keeperThreads) // init and the launcher report a limit that is too low
	over := make(chan string, 2)
	go func() {
		temp, _ := io.ReadAll(os.NewFile(lifelineFD, "lifeline"))
		over <- string(temp)
	}()
	go func() {
		// All reaping is left to proctree.Kill, which relies on its children keeping their ids.
		awaitExit(initPID)
		over <- ""
	}()
	temp := <-over
	proctree.Kill(func(int, unix.WaitStatus) {})
	if temp != "" {
		_ = remove.Tree(temp) // otherwise the next launch does
	}
	return nil
}

// LeaveTemp names the folder that the keeper removes if it has to end the tree. Without a keeper, init does that.
func (p *Process) LeaveTemp(folder string) {
	if p.lifeline != nil {
		_, _ = p.lifeline.WriteString(folder)
	}
}
