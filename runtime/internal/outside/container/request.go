// Package container is paddock's side of a container that paddock-oci made: the
// request that it receives there, and the facts that it finds.
//
// paddock-oci replaces a process by `Program Verb FD` with an empty environment, so
// nothing of the image's steers paddock's own start. It writes a Request to FD and
// reads an answer. Lower descriptors are the command's, and higher ones are listed
// below. Its half is cmd/paddock-oci/internal/fence; both test against one fixture.
package container

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/environ"
	"github.com/paddock-sandbox/paddock/policy"
)

const (
	// Dir is a tmpfs that belongs to paddock.
	Dir = "/.paddock"
	// Program is the static paddock, mounted read-only.
	Program = Dir + "/paddock"
	// StartVerb makes the sandbox, and ExecVerb joins it.
	StartVerb = "__container-start"
	ExecVerb  = "__container-exec"

	// The two verbs' requests have a version each.
	startVersion = 2
	execVersion  = 1
)

// The descriptors after FD.
const (
	// EndpointOffset is the endpoint's listener, or for an exec a connection to it.
	// The socket is on the host, so the container has no path to it.
	EndpointOffset = 1
	// GateOffset yields a byte when the container is started. An exec has none.
	GateOffset = 2
	// StewardOffset is the line to the steward on the host. An exec has none.
	StewardOffset = 3
)

// Request is a process to confine. An exec's has no policy.
type Request struct {
	Version    int              `json:"version"`
	Args       []string         `json:"args"`
	Env        environ.Env      `json:"env"`
	Operator   *policy.Document `json:"operator,omitempty"`
	Annotation *policy.Document `json:"annotation,omitempty"`
	// Notices are for stderr, to which an engine attaches only after create.
	Notices []string `json:"notices,omitempty"`
	// Protected is where the mounts show the host's own paddock programs and policy files.
	Protected []string `json:"protected,omitempty"`
}

// ReadRequest decodes the request of StartVerb.
func ReadRequest(r io.Reader) (*Request, error) { return readRequest(r, startVersion) }

// ReadExec decodes the request of ExecVerb.
func ReadExec(r io.Reader) (*Request, error) { return readRequest(r, execVersion) }

func readRequest(r io.Reader, version int) (*Request, error) {
	var request Request
	err := json.NewDecoder(r).Decode(&request)
	if request.Version != version && (err == nil || request.Version != 0) {
		return nil, fmt.Errorf("paddock-oci sent a request of version %d, and this paddock reads version %d; install both from one release", request.Version, version)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the request from paddock-oci: %w", err)
	}
	request.Env, err = lastValues(request.Env)
	return &request, err
}

// lastValues keeps the last entry of each name, as libcontainer does. Given both, most programs would read the first.
func lastValues(env environ.Env) (kept environ.Env, err error) {
	seen := make(map[string]bool, len(env))
	for _, entry := range slices.Backward(env) {
		name, _, ok := strings.Cut(entry, "=")
		if !ok || name == "" || strings.Contains(entry, "\x00") {
			return nil, fmt.Errorf("invalid environment variable %q; write NAME=VALUE, with no NUL byte", name)
		}
		if !seen[name] {
			seen[name], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept, nil
}

// Answer tells paddock-oci why the process cannot run or, with nil, that it can.
func Answer(w io.Writer, refusal error) error {
	var answer struct {
		Error string `json:"error,omitempty"`
	}
	if refusal != nil {
		answer.Error = refusal.Error()
	}
	return json.NewEncoder(w).Encode(answer)
}

// Layers are the policy's documents, lowest first.
func (r *Request) Layers() (layers []*policy.Document) {
	for _, layer := range []*policy.Document{r.Operator, r.Annotation} {
		if layer != nil {
			layers = append(layers, layer)
		}
	}
	return layers
}

// OwnEnv is the environment that paddock itself acts on. An image sets variables,
// so under an operator's policy those that reroute traffic count only if it passes them.
func (r *Request) OwnEnv() (environ.Env, error) {
	if r.Operator == nil {
		return r.Env, nil
	}
	operator, err := policy.Resolve([]*policy.Document{r.Operator}, policy.Options{})
	if err != nil {
		return nil, err
	}
	env := r.Env.Keep(func(name string) bool { return !reroutes(name) || operator.Env.Passes(name) })
	for name, value := range operator.Env.Set {
		env = env.Set(name, value)
	}
	return env, nil
}

func reroutes(name string) bool {
	return strings.HasSuffix(strings.ToUpper(name), "_PROXY") || name == "SSL_CERT_FILE" || name == "NODE_EXTRA_CA_CERTS"
}
