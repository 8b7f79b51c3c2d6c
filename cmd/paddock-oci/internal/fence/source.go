// Package fence finds a container's policy and rewrites its bundle so that paddock enforces it.
package fence

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
)

const (
	// Annotation holds a policy as TOML text.
	Annotation = "io.github.paddock-sandbox.policy"

	// randomIDLength is that of the ids that containerd and CRI-O make up.
	randomIDLength = 64
)

// Fence is the policy of one container.
type Fence struct {
	// Limits are enforced from outside, by the container's cgroup.
	Limits policy.Limits
	// Steward is set once the paddock program has been found.
	Steward *Steward

	operator, annotation *policy.Document
	protected, notices   []string
}

// IsPause reports whether this is the container that only holds a pod's namespaces.
// An image can claim the type, but cannot know the random id that it will run under.
// It might know one that a person chose.
func IsPause(id string, annotations map[string]string) bool {
	claims := func(typeKey, idKey string) bool { return annotations[typeKey] == "sandbox" && annotations[idKey] == id }
	return len(id) == randomIDLength && (claims("io.kubernetes.cri.container-type", "io.kubernetes.cri.sandbox-id") ||
		claims("io.kubernetes.cri-o.ContainerType", "io.kubernetes.cri-o.SandboxID"))
}

// looksCut reports whether the annotation is only what a policy file starts with,
// under podman, whose older releases drop all but the first line of an unquoted one.
func looksCut(annotations map[string]string) bool {
	text := annotations[Annotation]
	return annotations["io.container.manager"] == "libpod" && !strings.Contains(text, "\n") &&
		(strings.HasPrefix(text, "#") || strings.HasPrefix(text, "version"))
}

// New joins the operator's policy, which may be nil, with the annotation's. With neither it gives nil.
// env is the bundle's.
func New(operator *policy.Document, annotations map[string]string, env []string) (*Fence, error) {
	text, annotated := annotations[Annotation]
	if operator == nil && !annotated {
		return nil, nil
	}
	f := &Fence{operator: operator}
	if looksCut(annotations) {
		f.notices = append(f.notices, "the policy annotation arrived as one line with no rule; if you gave more, podman has cut it: quote the whole --annotation value as a CSV field")
	}
	if annotated {
		var err error
		if f.annotation, err = policy.Parse("annotation "+Annotation, []byte(text)); err != nil {
			return nil, err
		}
		if operator != nil {
			f.annotation = f.annotation.Narrowing()
		}
	}
	resolved, err := policy.Resolve([]*policy.Document{policy.Default(), f.operator, f.annotation}, policy.Options{})
	if err != nil {
		return nil, err
	}
	if len(resolved.Network.Publish) > 0 {
		return nil, errors.New("network.publish cannot be enforced in a container, where paddock cannot reach the host's loopback. " +
			"Remove it; to serve a port, set network.shared = true and have the engine publish it")
	}
	if operator == nil {
		if err := checkWithinBundle(resolved, env); err != nil {
			return nil, fmt.Errorf("the annotation %s may only narrow the bundle, but %w", Annotation, err)
		}
	}
	f.Limits = resolved.Limits
	return f, nil
}

// checkWithinBundle refuses what would overrule the engine's settings. The rest cannot pass
// the bundle: every path is looked up, and every connection made, inside the container.
func checkWithinBundle(p *policy.Policy, env []string) error {
	if p.Network.CA != "" {
		return errors.New("network.ca adds to whom it trusts. Set SSL_CERT_FILE in the container, or move it to the operator's policy")
	}
	given := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		given[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env.Set)) {
		if value, ok := given[name]; ok && value != p.Env.Set[name] {
			return fmt.Errorf("env.set replaces its %s. Set that in the container, or move it to the operator's policy", printable.Text(name))
		}
	}
	return nil
}
