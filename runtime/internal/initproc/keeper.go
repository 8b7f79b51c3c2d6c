package initproc

import (
	"errors"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/runtime/internal/wire"
)

// runKeeper starts init, and kills whatever is left when init or the launcher is gone.
func runKeeper(namespaces Namespaces) error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	unix.CloseOnExec(lifelineFD)
	initPID, err := forkInit("/proc/self/exe", namespaces, []uintptr{0, 1, 2, wireFD})
	if err != nil {
		conn, connErr := wire.FromFile(os.NewFile(wireFD, "wire"))
		if connErr != nil {
			return errors.Join(err, connErr)
		}
		return conn.Send(wire.Message{Hello: &wire.Hello{Failure: err.Error()}})
	}
	// Init stays in the caller's process group. The keeper leaves, to outlive a kill of that group.
	_, _ = unix.Setsid()
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	unix.Close(wireFD)
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)

	over := make(chan struct{}, 2)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		over <- struct{}{}
	}()
	go func() {
		// All reaping is left to killTree, which relies on its children keeping their ids.
		awaitExit(initPID)
		over <- struct{}{}
	}()
	<-over
	killTree(func(int, unix.WaitStatus) {})
	return nil
}
