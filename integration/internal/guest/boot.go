package guest

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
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

// Guest is a machine under software emulation, with no network device. Its writes to the disk are thrown away.
type Guest struct {
	Name, Arch string
	Kernel     Kernel
	Disk       string
	// Parameters are the kernel's. Args follow the port for the results on the command line of /init.
	Parameters string
	Args       []string
	MemoryMiB  int
	// Cores is 1 if it is not set.
	Cores int
}

// ResultsFile grows as the guest prints.
func (g Guest) ResultsFile() string { return filepath.Join(filepath.Dir(g.Disk), g.Name+".results") }

// Boot runs the guest to its end. The kernel's messages go to one serial port and the results to
// the other, so that no line is torn. QEMU exits 0 after a kernel panic too.
func (g Guest) Boot(ctx context.Context) (results, console string, err error) {
	b, consoleName, resultsName := boardFor(g.Arch), g.Name+".console", filepath.Base(g.ResultsFile())
	// Mitigations for a processor that is only emulated cost time and change no answer.
	parameters := "console=" + b.console + " quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check " +
		"root=/dev/nvme0n1 rootwait rw init=/usr/bin/busybox " + g.Parameters + " -- sh /init " + b.results + " " + strings.Join(g.Args, " ")
	cmd := exec.CommandContext(ctx, b.qemu, "-accel", "tcg", "-machine", b.machine, "-cpu", b.cpu,
		"-m", strconv.Itoa(g.MemoryMiB), "-smp", strconv.Itoa(cmp.Or(g.Cores, 1)),
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
		"-drive", "if=none,id=disk,format=raw,snapshot=on,file="+filepath.Base(g.Disk), "-device", "nvme,drive=disk,serial=disk",
		"-serial", "file:"+consoleName, "-chardev", "file,id=results,path="+resultsName, "-device", b.secondPort+",chardev=results",
		"-kernel", g.Kernel.image(), "-append", parameters)
	cmd.Dir = filepath.Dir(g.Disk)
	_, err = Output(cmd)
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(cmd.Dir, name)) // absent if QEMU did not start, which err says
		return strings.ReplaceAll(string(content), "\r", "")
	}
	return read(resultsName), read(consoleName), errors.Join(ctx.Err(), err)
}
