package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/integration/matrix/internal/machine"
)

// A board is the emulated computer of one architecture, with two serial ports.
type board struct {
	qemu, machine, cpu string
	// console and results are the ports, as the guest names them.
	console, results string
	// secondPort is QEMU's device for the latter.
	secondPort string
}

func boardFor(arch string) board {
	if arch == "arm64" {
		return board{"qemu-system-aarch64", "virt", "cortex-a72", "ttyAMA0", "ttyS0", "pci-serial"}
	}
	return board{"qemu-system-x86_64", "q35", "qemu64,+rdrand", "ttyS0", "ttyS1", "isa-serial"}
}

// boot runs a guest to its end under software emulation, with no network
// device, and returns what it printed. Its writes to the disk are thrown away.
func boot(ctx context.Context, guest *machine.Machine, k kernel, disk string) (string, error) {
	// The kernel's messages go to one serial port and the tests' to the other, so that no line is torn.
	console, results := guest.Name+".console", guest.Name+".results"
	b := boardFor(guest.Arch)
	// Mitigations for a processor that is only emulated cost time and change no answer.
	parameters := "console=" + b.console + " quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check " +
		"root=/dev/nvme0n1 rootwait rw init=/usr/bin/busybox " + guest.Boot + " -- sh /init " + guest.Name + " " + b.results
	if guest.AppArmor {
		parameters += " apparmor"
	}
	cmd := exec.CommandContext(ctx, b.qemu, "-accel", "tcg", "-machine", b.machine, "-cpu", b.cpu, "-m", "1024",
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
		"-drive", "if=none,id=disk,format=raw,snapshot=on,file="+filepath.Base(disk), "-device", "nvme,drive=disk,serial=disk",
		"-serial", "file:"+console, "-chardev", "file,id=results,path="+results, "-device", b.secondPort+",chardev=results",
		"-kernel", k.image(), "-append", parameters)
	cmd.Dir = filepath.Dir(disk)
	_, err := output(cmd)
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(cmd.Dir, name)) // absent if QEMU did not start, which err says
		return strings.ReplaceAll(string(content), "\r", "")
	}
	printed := read(results)
	if err = errors.Join(ctx.Err(), err, verdict(printed)); err != nil {
		err = fmt.Errorf("%s: %w\nconsole:\n%s", guest.Name, err, read(console))
	}
	return printed, err
}

// verdict needs the result line, since QEMU exits 0 after a kernel panic too.
func verdict(printed string) error {
	if !strings.HasSuffix("\n"+printed, "\n"+machine.Passed+"\n") {
		return fmt.Errorf("the output does not end with %q", machine.Passed)
	}
	return nil
}
