//go:build integration

package network

import (
	"errors"
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
	"github.com/paddock-sandbox/paddock/integration/internal/transfer"
)

func init() { rig.Workload("hold", hold) }

func hold(args []string) error {
	if os.Getenv("HTTP_PROXY") == "" {
		return errors.New("no proxy is set")
	}
	conns := make([]net.Conn, 1000)
	for i := range conns {
		var err error
		if conns[i], err = transfer.Reach(args[0]); err != nil {
			return err
		}
	}
	for _, conn := range conns {
		if err := transfer.Download(conn, 100, make([]byte, 100)); err != nil {
			return err
		}
	}
	fmt.Println("held", len(conns))
	return nil
}

func TestAThousandConnectionsHold(t *testing.T) {
	rig.Modes(t, func(t *testing.T, w *rig.World) {
		l, port := listen(t, remote)
		go serve(l, transfer.Source)
		w.Policy(allow(port))
		w.Paddock("run", "--", "workload", "hold", l.Addr().String()).OK().Prints("held 1000")
	})
}
