package limits

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/environ"
)

func systemdRuns() bool { return has("/run/systemd", "system") }

// isDelegated reads the mark that systemd puts on a cgroup it has handed over.
func isDelegated(path string) bool {
	for _, name := range []string{"user.delegate", "trusted.delegate"} {
		value := make([]byte, 1)
		if _, err := unix.Getxattr(path, name, value); err == nil && value[0] == '1' {
			return unix.Access(path, unix.W_OK) == nil
		}
	}
	return false
}

// enterScope has systemd move this process into a new, delegated scope, which
// it removes when the last process there ends. The scope gets the limits that
// the process leaves behind, or a policy's limit would lift its caller's.
func enterScope(env environ.Env, inherited ceilings) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	manager, err := connectManager(ctx, env)
	if err != nil {
		return err
	}
	defer manager.Close()
	properties := []systemd.Property{
		systemd.PropDescription("paddock sandbox"),
		systemd.PropPids(uint32(os.Getpid())),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	for name, value := range inherited {
		properties = append(properties, systemd.Property{Name: name, Value: dbus.MakeVariant(value)})
	}
	done := make(chan string, 1)
	_, err = manager.StartTransientUnitContext(ctx, fmt.Sprintf("paddock-%.12s.scope", rand.Text()), "fail", properties, done)
	if err != nil {
		return err
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("starting the scope ended as %q", result)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// connectManager reaches the system's manager as root and else the user's. It
// dials by itself, because the library would start a bus where it finds none.
func connectManager(ctx context.Context, env environ.Env) (*systemd.Conn, error) {
	if os.Geteuid() == 0 {
		return systemd.NewSystemdConnectionContext(ctx)
	}
	uid := strconv.Itoa(os.Geteuid())
	socket := cmp.Or(env.Get("XDG_RUNTIME_DIR"), "/run/user/"+uid) + "/bus"
	return systemd.NewConnection(func() (*dbus.Conn, error) {
		bus, err := dbus.Dial("unix:path="+dbus.EscapeBusAddressValue(socket), dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if err = bus.Auth([]dbus.Auth{dbus.AuthExternal(uid)}); err == nil {
			err = bus.Hello()
		}
		if err != nil {
			bus.Close()
			return nil, err
		}
		return bus, nil
	})
}
