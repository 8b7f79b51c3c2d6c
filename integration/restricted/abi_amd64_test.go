//go:build integration

package restricted

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func TestX32CallEndsTheProcess(t *testing.T) {
	const x32 = 0x40000000
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		line := script([]string{fmt.Sprint("call ", x32|unix.SYS_GETPID)}) + "; echo status $?"
		w.Native(line).Prints("status 0")
		w.Sh(line).Prints(fmt.Sprint("status ", 128+int(unix.SIGSYS)))
	})
}
