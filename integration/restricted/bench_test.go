//go:build integration

package restricted

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

const timedCalls = 1000

func init() {
	rig.Workload("time", func(args []string) error {
		server := tcpSocket()
		if err := errors.Join(unix.Bind(server, loopback(0)), unix.Listen(server, 1)); err != nil {
			return err
		}
		call := map[string]func() error{
			"tgkill": func() error { return unix.Tgkill(unix.Getpid(), unix.Gettid(), 0) },
			"connect": func() error {
				client := tcpSocket()
				defer unix.Close(client)
				if err := unix.Connect(client, loopback(portOf(server))); err != nil {
					return err
				}
				accepted, _, err := unix.Accept(server)
				return errors.Join(err, unix.Close(accepted))
			},
		}[args[0]]
		start := time.Now()
		for range timedCalls {
			if err := call(); err != nil {
				return err
			}
		}
		fmt.Println(time.Since(start).Nanoseconds())
		return nil
	})
}

// BenchmarkGuardedCalls compares calls that init judges with the same calls unconfined.
func BenchmarkGuardedCalls(b *testing.B) {
	for _, call := range []string{"connect", "tgkill"} {
		b.Run(call, func(b *testing.B) {
			w := rig.New(b, rig.Without(rig.Namespaces, rig.Landlock))
			var native, inside, runs float64
			for b.Loop() {
				native += float64(number(strings.TrimSpace(w.Native("workload time " + call).OK().Stdout)))
				inside += float64(number(strings.TrimSpace(w.Sh("workload time " + call).OK().Stdout)))
				runs++
			}
			b.ReportMetric(inside/runs/timedCalls, "ns/op")
			b.ReportMetric(inside/native, "x-native")
		})
	}
}
