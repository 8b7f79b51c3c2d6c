// Package doctor finds out what this host can enforce, by building a real sandbox.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// Findings is doctor's report.
type Findings struct {
	Version     int                 `json:"version"`
	Host        policy.Host         `json:"host"`
	Protections []policy.Protection `json:"protections"`
	Features    []policy.Feature    `json:"features"`
	// Trials are things that were really tried.
	Trials []Trial `json:"trials"`
	// Strict is whether posture deny and --strict start here.
	Strict bool `json:"strict"`
	// Agents are those on the person's PATH.
	Agents []sandbox.InstalledAgent `json:"agents"`
}

// Trial is one real operation.
type Trial struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// Examine works in a throw-away home and project, so the user's own policy and state play no part.
func Examine(ctx context.Context, binary string) (*Findings, error) {
	home, err := os.MkdirTemp("", "paddock-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	project := filepath.Join(home, "project")
	if err := os.Mkdir(project, 0o700); err != nil {
		return nil, err
	}
	cfg := sandbox.Config{Dir: project, Project: project, Binary: binary, Quiet: true, Env: []string{"HOME=" + home, "PATH=/usr/bin:/bin"}}
	for _, name := range []string{"TMPDIR", "DBUS_SESSION_BUS_ADDRESS"} {
		cfg.Env = append(cfg.Env, name+"="+os.Getenv(name))
	}
	plan, err := sandbox.Plan(cfg)
	if err != nil {
		return nil, err
	}
	strictPolicy := plan.Policy
	strictPolicy.Strict = true
	strict, err := policy.Compile(&strictPolicy, plan.Facts)
	if err != nil {
		return nil, err
	}
	findings := &Findings{Version: 1, Host: plan.Host, Protections: plan.Protections, Features: plan.Features(), Trials: tryWrites(ctx, cfg, home)}
	findings.Agents = sandbox.InstalledAgents(os.Environ())
	findings.Strict = strict.Refusal() == nil && !slices.ContainsFunc(findings.Trials, func(t Trial) bool { return !t.OK })
	findings.Trials = append(findings.Trials, tryLimits(ctx, cfg))
	return findings, nil
}

func tryWrites(ctx context.Context, cfg sandbox.Config, home string) []Trial {
	box, err := sandbox.Start(ctx, cfg)
	if err != nil {
		return []Trial{{Name: "start a sandbox", Detail: err.Error()}}
	}
	defer box.Stop(ctx)
	trials := []Trial{{Name: "start a sandbox", OK: true, Detail: "its fence passed the start-up check"}}
	for _, write := range []struct{ name, path, want string }{
		{"write in the project", "notes.txt", "writable"},
		{"write outside it", filepath.Join(home, ".bashrc"), "denied"},
		{"create protected config", "lefthook.yml", "denied"},
	} {
		outcome := box.Probe(ctx, write.path).Outcome
		trials = append(trials, Trial{Name: write.name, OK: outcome == write.want, Detail: outcome})
	}
	return trials
}

func tryLimits(ctx context.Context, cfg sandbox.Config) Trial {
	trial := Trial{Name: "set limits", OK: true, Detail: "memory, cpus and pids can be limited"}
	document, err := policy.Parse("doctor", []byte("version = 1\nlimits = { memory = \"1GiB\", cpus = 1, pids = 512 }\n"))
	// Limits may come by way of the user's systemd, which is found through this folder.
	cfg.Policy, cfg.Env = document, append(cfg.Env, "XDG_RUNTIME_DIR="+os.Getenv("XDG_RUNTIME_DIR"))
	box, startErr := sandbox.Start(ctx, cfg)
	if err = errors.Join(err, startErr); err != nil {
		trial.OK, trial.Detail = false, err.Error()
		return trial
	}
	box.Stop(ctx)
	return trial
}

// Print writes the findings for a person.
func (f *Findings) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, state string, details ...string) {
		lines := strings.Split(strings.Join(slices.DeleteFunc(details, func(s string) bool { return s == "" }), "\n"), "\n")
		for _, line := range lines {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", name, state, printable.Text(strings.TrimSpace(line)))
			name, state = "", ""
		}
	}
	host := f.Host
	fmt.Fprintf(table, "Linux %s\n", printable.Text(host.Kernel))
	switch {
	case !host.Namespaces:
		row("namespaces", "no", host.NamespacesCause, "to have them: "+host.NamespacesRemedy)
	case !host.PIDNamespace:
		row("namespaces", "partly", "all but pid, because a fresh /proc is refused")
	default:
		row("namespaces", "yes")
	}
	if host.LandlockABI > 0 {
		row("Landlock", "yes", fmt.Sprintf("ABI %d", host.LandlockABI))
	} else {
		row("Landlock", "no", host.LandlockCause)
	}
	row("seccomp", either(host.Seccomp, "yes", "no"))
	row("write broker", either(host.Broker, "yes", "no"), host.BrokerCause)
	fmt.Fprintln(table, "\nProtections")
	for _, protection := range f.Protections {
		row(protection.Name, string(protection.State), protection.Layer, protection.Cause, protection.Remedy)
	}
	fmt.Fprintln(table, "\nFeatures")
	for _, feature := range f.Features {
		row(feature.Name, either(feature.Works, "yes", "no"), feature.Cause, feature.Remedy)
	}
	fmt.Fprintln(table, "\nTried")
	for _, trial := range f.Trials {
		row(trial.Name, either(trial.OK, "ok", "failed"), trial.Detail)
	}
	if len(f.Agents) > 0 {
		fmt.Fprintln(table, "\nAgents")
	}
	for _, agent := range f.Agents {
		row(agent.Name, cmp.Or(agent.Version, "unknown"), either(agent.Newer,
			"newer than "+agent.Tested+", which paddock was tested with; the kernel confines it all the same", "tested with "+agent.Tested))
	}
	fmt.Fprintln(table, "\n"+f.conclusion())
	return table.Flush()
}

func (f *Findings) conclusion() string {
	if !f.Strict {
		return "Not every protection is enforced on this host, so posture deny and --strict refuse to start."
	}
	return "Every protection is enforced on this host."
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
