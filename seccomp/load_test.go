//go:build integration

package seccomp

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/policy"
)

func confined(f policy.Filters, act func(listener int) error) error {
	return onDisposableThread(func() error {
		// LoadProcess would confine the other tests too.
		if _, err := load(0, baseStages()...); err != nil {
			return err
		}
		listener, err := LoadCommand(f)
		if err != nil {
			return err
		}
		defer unix.Close(listener)
		return act(listener)
	})
}

// Without a filter the kernel rejects the empty argument.
func clone3() error {
	_, _, errno := unix.Syscall(unix.SYS_CLONE3, 0, 0, 0)
	return errno
}

func TestLoadConfinesOnlyItsThread(t *testing.T) {
	for _, f := range everyFilters() {
		err := confined(f, func(listener int) error {
			if (listener >= 0) != f.Broker {
				return fmt.Errorf("listener is %d", listener)
			}
			return clone3()
		})
		if !errors.Is(err, unix.ENOSYS) {
			t.Fatalf("%+v: got %v, want ENOSYS", f, err)
		}
	}
	if err := clone3(); !errors.Is(err, unix.EINVAL) {
		t.Errorf("outside the filter: got %v, want EINVAL", err)
	}
}

func TestSupport(t *testing.T) {
	if filter, listener := Support(); filter != nil || listener != nil {
		t.Fatalf("got %v, %v", filter, listener)
	}
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil || mode != 0 {
		t.Errorf("the caller is in seccomp mode %d (%v)", mode, err)
	}
	if err := confined(policy.Filters{}, func(int) error { return tryListener() }); err != nil {
		t.Errorf("under a plain filter: %v", err)
	}
	if err := confined(policy.Filters{Broker: true}, func(int) error { return tryListener() }); !errors.Is(err, unix.EBUSY) {
		t.Errorf("under a listener: got %v, want EBUSY", err)
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if err := confined(policy.Filters{Broker: true}, func(int) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
