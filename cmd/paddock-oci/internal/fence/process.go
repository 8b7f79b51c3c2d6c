package fence

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runc/libcontainer/utils"

	"github.com/paddock-sandbox/paddock/policy"
)

// paddock's half of this exchange, and its description, is runtime/internal/outside/container.
const (
	ownDir     = "/.paddock"
	ownProgram = ownDir + "/paddock"
	startVerb  = "__container-start"
	execVerb   = "__container-exec"

	startVersion = 2
	execVersion  = 1
	firstExtraFD = 3
)

type request struct {
	Version    int              `json:"version"`
	Args       []string         `json:"args"`
	Env        []string         `json:"env"`
	Operator   *policy.Document `json:"operator,omitempty"`
	Annotation *policy.Document `json:"annotation,omitempty"`
	Notices    []string         `json:"notices,omitempty"`
	Protected  []string         `json:"protected,omitempty"`
}

// Handover passes a process to the paddock that runs in its place.
type Handover struct {
	request request
	channel *os.File
	theirs  []*os.File
}

// WrapFirst makes paddock the container's first process. It takes over the files.
func (f *Fence) WrapFirst(p *libcontainer.Process, listener, gate, steward *os.File) (*Handover, error) {
	r := request{Version: startVersion, Operator: f.operator, Annotation: f.annotation, Notices: f.notices, Protected: f.protected}
	return wrap(p, startVerb, r, listener, gate, steward)
}

// WrapExec makes a process join the sandbox at the other end of conn, which it takes over.
func WrapExec(p *libcontainer.Process, conn *os.File) (*Handover, error) {
	return wrap(p, execVerb, request{Version: execVersion}, conn)
}

func wrap(p *libcontainer.Process, verb string, r request, files ...*os.File) (*Handover, error) {
	ours, theirs, err := utils.NewSockPair("entry")
	if err != nil {
		return nil, err
	}
	r.Args, r.Env = p.Args, p.Env
	h := &Handover{request: r, channel: ours, theirs: append([]*os.File{theirs}, files...)}
	p.Args, p.Env = []string{ownProgram, verb, strconv.Itoa(firstExtraFD + len(p.ExtraFiles))}, nil
	p.ExtraFiles = append(p.ExtraFiles, h.theirs...)
	// The command may have no capability, and the broker, acting for it, must have none to lend.
	p.Capabilities, p.NoNewPrivileges = &configs.Capabilities{}, new(true)
	return h, nil
}

// IsPaddock reports whether a process of a fenced container, by its command line, is one of paddock's own.
func IsPaddock(pid int) bool {
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	name, _, _ := strings.Cut(string(line), "\x00")
	return name == ownProgram || name == "paddock-init" || name == "paddock-keeper"
}

// Complete waits until paddock, now running, has confined the process or has refused to.
func (h *Handover) Complete() error {
	defer h.channel.Close()
	for _, file := range h.theirs {
		file.Close()
	}
	_ = json.NewEncoder(h.channel).Encode(h.request) // if paddock stopped reading, its answer says why
	var answer struct{ Error string }
	if err := json.NewDecoder(h.channel).Decode(&answer); err != nil {
		return fmt.Errorf("paddock ended inside the container before it had applied the policy (%w). "+
			"Check that the seccomp profile allows Landlock and seccomp, and that the memory and pids limits are not too low", err)
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return nil
}
