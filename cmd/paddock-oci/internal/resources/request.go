// Package resources works out a container's cgroup limits.
package resources

import (
	"fmt"
	"os"
	"strconv"

	"github.com/docker/go-units"
	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/spf13/pflag"

	"github.com/paddock-sandbox/paddock/cmd/paddock-oci/internal/bundle"
)

// Request is a change of limits, given as a file or by flags.
type Request struct {
	file    string
	memory  specs.LinuxMemory
	cpu     specs.LinuxCPU
	pids    specs.LinuxPids
	blockIO specs.LinuxBlockIO
}

// AddFlags lets flags fill in the request.
func (r *Request) AddFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&r.file, "resources", "r", "", "JSON `file` in the form of linux.resources, or - for stdin; overrides the other flags")
	flags.Func("memory", "memory limit in `bytes`, such as 512m, or -1", into(&r.memory.Limit, parseSize))
	flags.Func("memory-reservation", "soft memory limit in `bytes`", into(&r.memory.Reservation, parseSize))
	flags.Func("memory-swap", "limit on memory plus swap in `bytes`, or -1", into(&r.memory.Swap, parseSize))
	flags.Func("cpu-share", "relative CPU `weight`", into(&r.cpu.Shares, parseUnsigned[uint64]))
	flags.Func("cpu-period", "length of a CPU period in `microseconds`", into(&r.cpu.Period, parseUnsigned[uint64]))
	flags.Func("cpu-quota", "CPU `microseconds` a period, or -1", into(&r.cpu.Quota, parseSigned))
	flags.Func("cpu-burst", "unused quota that may be saved up, in `microseconds`", into(&r.cpu.Burst, parseUnsigned[uint64]))
	flags.Func("cpu-idle", "`1` for idle scheduling, 0 for normal", into(&r.cpu.Idle, parseSigned))
	flags.Func("cpu-rt-period", "length of a real-time period in `microseconds`", into(&r.cpu.RealtimePeriod, parseUnsigned[uint64]))
	flags.Func("cpu-rt-runtime", "real-time `microseconds` a period", into(&r.cpu.RealtimeRuntime, parseSigned))
	flags.StringVar(&r.cpu.Cpus, "cpuset-cpus", "", "`list` of CPUs")
	flags.StringVar(&r.cpu.Mems, "cpuset-mems", "", "`list` of memory nodes")
	flags.Func("pids-limit", "largest `number` of tasks, or -1", into(&r.pids.Limit, parseSigned))
	flags.Func("blkio-weight", "relative I/O `weight`, 10 to 1000", into(&r.blockIO.Weight, parseUnsigned[uint16]))
}

// Change gives the limits that the request names.
func (r *Request) Change() (*specs.LinuxResources, error) {
	switch r.file {
	case "":
		return &specs.LinuxResources{Memory: &r.memory, CPU: &r.cpu, Pids: &r.pids, BlockIO: &r.blockIO}, nil
	case "-":
		return bundle.Read[specs.LinuxResources]("stdin", os.Stdin)
	}
	return bundle.ReadFile[specs.LinuxResources](r.file)
}

func into[T any](field **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*field = &value
		return err
	}
}

func parseSize(text string) (int64, error) {
	if text == "-1" {
		return -1, nil
	}
	return units.RAMInBytes(text)
}

func parseSigned(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }

func parseUnsigned[T uint16 | uint64](text string) (T, error) {
	value, err := strconv.ParseUint(text, 10, 64)
	if err == nil && uint64(T(value)) != value {
		err = fmt.Errorf("%d is too large", value)
	}
	return T(value), err
}
