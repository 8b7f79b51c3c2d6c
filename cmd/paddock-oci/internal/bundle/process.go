package bundle

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// ProcessRequest describes an exec: wholly by File, or as changes to the container's own process.
type ProcessRequest struct {
	File            string
	Args, Env       []string
	Cwd, User       string
	Groups          []uint
	Capabilities    []string
	Terminal        bool
	NoNewPrivileges bool
	AppArmor, Label string
}

// Process gives the process to run in a container whose own process is base.
func (r ProcessRequest) Process(base specs.Process) (*specs.Process, error) {
	if r.File != "" {
		p, err := ReadFile[specs.Process](r.File)
		if err != nil {
			return nil, err
		}
		return p, checkProcess(p)
	}
	p := base
	p.Args, p.Terminal = r.Args, r.Terminal
	if len(p.Args) > 0 && p.Args[0] == "--" {
		p.Args = p.Args[1:]
	}
	p.Env = slices.Concat(base.Env, r.Env)
	p.NoNewPrivileges = p.NoNewPrivileges || r.NoNewPrivileges
	setIfGiven(&p.Cwd, r.Cwd)
	setIfGiven(&p.ApparmorProfile, r.AppArmor)
	setIfGiven(&p.SelinuxLabel, r.Label)
	p.User.AdditionalGids = slices.Clone(p.User.AdditionalGids)
	for _, gid := range r.Groups {
		p.User.AdditionalGids = append(p.User.AdditionalGids, uint32(gid))
	}
	if err := setUser(&p.User, r.User); err != nil {
		return nil, err
	}
	if len(r.Capabilities) > 0 {
		p.Capabilities = withCapabilities(p.Capabilities, r.Capabilities)
	}
	return &p, checkProcess(&p)
}

func setIfGiven(field *string, value string) {
	if value != "" {
		*field = value
	}
}

func setUser(user *specs.User, text string) error {
	if text == "" {
		return nil
	}
	fields := []*uint32{&user.UID, &user.GID}
	for i, part := range strings.SplitN(text, ":", len(fields)) {
		id, err := strconv.ParseUint(part, 10, 31)
		if err != nil {
			return fmt.Errorf("--user is %q; use numbers, as UID or UID:GID", text)
		}
		*fields[i] = uint32(id)
	}
	return nil
}

func withCapabilities(base *specs.LinuxCapabilities, added []string) *specs.LinuxCapabilities {
	var sets specs.LinuxCapabilities
	if base != nil {
		sets = *base
	}
	sets.Bounding = slices.Concat(sets.Bounding, added)
	sets.Effective = slices.Concat(sets.Effective, added)
	sets.Permitted = slices.Concat(sets.Permitted, added)
	for _, name := range added {
		// The kernel makes only inheritable capabilities ambient.
		if slices.Contains(sets.Inheritable, name) {
			sets.Ambient = append(slices.Clip(sets.Ambient), name)
		}
	}
	return &sets
}

func checkProcess(p *specs.Process) error {
	if len(p.Args) == 0 {
		return errors.New("process.args is empty; name a command")
	}
	if !filepath.IsAbs(p.Cwd) {
		return fmt.Errorf("process.cwd is %q; it must be an absolute path", p.Cwd)
	}
	_, err := convertRlimits(p.Rlimits)
	return err
}

// Convert turns a process of the specification into libcontainer's.
func Convert(p *specs.Process) (*libcontainer.Process, error) {
	rlimits, err := convertRlimits(p.Rlimits)
	if err != nil {
		return nil, err
	}
	affinity, err := configs.ConvertCPUAffinity(p.ExecCPUAffinity)
	if err != nil {
		return nil, err
	}
	process := &libcontainer.Process{
		Args: p.Args, Env: p.Env, Cwd: p.Cwd,
		UID: int(p.User.UID), GID: int(p.User.GID),
		NoNewPrivileges: &p.NoNewPrivileges, AppArmorProfile: p.ApparmorProfile, Label: p.SelinuxLabel,
		Rlimits: rlimits, Scheduler: p.Scheduler, IOPriority: p.IOPriority, CPUAffinity: affinity,
	}
	for _, gid := range p.User.AdditionalGids {
		process.AdditionalGroups = append(process.AdditionalGroups, int(gid))
	}
	if size := p.ConsoleSize; size != nil {
		process.ConsoleWidth, process.ConsoleHeight = uint16(size.Width), uint16(size.Height)
	}
	if sets := p.Capabilities; sets != nil {
		process.Capabilities = &configs.Capabilities{
			Bounding: sets.Bounding, Effective: sets.Effective, Permitted: sets.Permitted,
			Inheritable: sets.Inheritable, Ambient: sets.Ambient,
		}
	}
	return process, nil
}

var rlimitNames = [...]string{
	unix.RLIMIT_AS: "RLIMIT_AS", unix.RLIMIT_CORE: "RLIMIT_CORE", unix.RLIMIT_CPU: "RLIMIT_CPU",
	unix.RLIMIT_DATA: "RLIMIT_DATA", unix.RLIMIT_FSIZE: "RLIMIT_FSIZE", unix.RLIMIT_LOCKS: "RLIMIT_LOCKS",
	unix.RLIMIT_MEMLOCK: "RLIMIT_MEMLOCK", unix.RLIMIT_MSGQUEUE: "RLIMIT_MSGQUEUE", unix.RLIMIT_NICE: "RLIMIT_NICE",
	unix.RLIMIT_NOFILE: "RLIMIT_NOFILE", unix.RLIMIT_NPROC: "RLIMIT_NPROC", unix.RLIMIT_RSS: "RLIMIT_RSS",
	unix.RLIMIT_RTPRIO: "RLIMIT_RTPRIO", unix.RLIMIT_RTTIME: "RLIMIT_RTTIME",
	unix.RLIMIT_SIGPENDING: "RLIMIT_SIGPENDING", unix.RLIMIT_STACK: "RLIMIT_STACK",
}

func convertRlimits(limits []specs.POSIXRlimit) ([]configs.Rlimit, error) {
	var converted []configs.Rlimit
	for _, limit := range limits {
		resource := slices.Index(rlimitNames[:], limit.Type)
		if resource < 0 {
			return nil, fmt.Errorf("process.rlimits names %q, which getrlimit(2) does not list", limit.Type)
		}
		converted = append(converted, configs.Rlimit{Type: resource, Soft: limit.Soft, Hard: limit.Hard})
	}
	return converted, nil
}
