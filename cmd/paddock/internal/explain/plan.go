package explain

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/paddock-sandbox/paddock/internal/printable"
	"github.com/paddock-sandbox/paddock/policy"
)

// table prints aligned rows in which no text can act on the terminal.
type table struct {
	*tabwriter.Writer
	pending string
}

// section names the rows that follow. One with no rows is left out.
func (t *table) section(title string) { t.pending = "\n" + title + "\n" }

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable.Text(cell)
	}
	fmt.Fprintln(t, t.pending+"  "+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	t.pending = ""
}

// list gives one row to all the values, if there are any.
func (t *table) list(label string, values []string) {
	if len(values) > 0 {
		t.row(label, strings.Join(values, ", "))
	}
}

// Plan writes what a plan enforces, and by which layer.
func Plan(out io.Writer, plan *policy.Plan) error {
	t := &table{Writer: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), pending: "Sandbox\n"}
	t.row("project", plan.Project)
	t.row("posture", string(plan.Posture))
	if plan.Role != "" {
		t.row("role", plan.Role)
	}
	t.list("roles", plan.Roles)
	t.section("Protections")
	for _, p := range plan.Protections {
		t.row(p.Name, string(p.State), p.Layer)
		if p.State != policy.Enforced {
			t.row("", "", p.Cause)
			t.row("", "", p.Remedy)
		}
	}
	files(t, plan)
	network(t, plan)
	t.section("Rules (those for commands are guard rails in the agent, not a kernel boundary)")
	for _, r := range plan.Rules {
		if r.Bounded {
			t.row(r.String() + ", only where otherwise granted")
		} else {
			t.row(r.String())
		}
	}
	for _, r := range plan.Exceptions {
		r.Pattern = "!" + r.Pattern
		t.row(r.String())
	}
	protected(t, plan)
	settings(t, plan)
	t.section("Agent")
	for _, line := range plan.LeftOut() {
		t.row(line)
	}
	return t.Flush()
}

func files(t *table, plan *policy.Plan) {
	type access struct{ read, write string }
	paths := map[string]access{}
	direct := "Landlock"
	e := plan.Enforcement()
	if e.Landlock == 0 && e.Mounts {
		direct = "mounts"
	} else if e.Landlock == 0 {
		direct = "not enforced"
	}
	for _, g := range e.Direct {
		if g.Write {
			paths[g.Path] = access{direct, direct}
		} else {
			paths[g.Path] = access{read: direct}
		}
	}
	for _, path := range e.Masked {
		paths[path] = access{direct + ", less what is denied", paths[path].write}
	}
	for _, path := range e.Brokered {
		if e.Broker {
			paths[path] = access{paths[path].read, "broker"}
		} else {
			paths[path] = access{paths[path].read, direct}
		}
	}
	t.section("Files (all others are hidden)")
	var system []string
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		switch a := paths[path]; {
		case slices.Contains(plan.Private, path):
			t.row("private", path, cmp.Or(a.write, a.read))
		case a.write != "":
			t.row("write", path, a.write)
			if slices.Contains(e.Masked, path) {
				t.row("read", path, a.read)
			}
		case slices.Contains(plan.System, path):
			system = append(system, path)
		default:
			t.row("read", path, a.read)
		}
	}
	t.section("System and toolchains (read-only)")
	wrapped(t, system)
}

// wrapped fills lines of about a terminal's width.
func wrapped(t *table, words []string) {
	for len(words) > 0 {
		n, width := 1, len(words[0])
		for ; n < len(words) && width+len(words[n]) < 90; n++ {
			width += len(words[n]) + 2
		}
		t.row(strings.Join(words[:n], "  "))
		words = words[n:]
	}
}

func texts[T any](values []T) []string {
	var list []string
	for _, value := range values {
		list = append(list, fmt.Sprint(value))
	}
	return list
}

func network(t *table, plan *policy.Plan) {
	t.section("Network")
	var hosts []string
	for _, r := range plan.Rules {
		if r.Class == policy.Net && r.Action == policy.Allow {
			hosts = append(hosts, r.Pattern)
		}
	}
	if plan.Network.Shared {
		hosts = []string{"all: the host's network is shared"}
	}
	t.row("hosts", cmp.Or(strings.Join(hosts, ", "), "none"))
	for _, registry := range plan.Registries {
		t.row(policy.Registries, registry.URL+", for "+registry.Tool)
	}
	t.list("the agent's hosts", plan.Hosts)
	t.list("the host's loopback", texts(plan.Loopback))
	t.list("published ports", texts(plan.Network.Publish))
	t.list("sockets", plan.Network.Sockets)
	if plan.Network.CA != "" {
		t.row("further CAs", plan.Network.CA)
	}
	for _, key := range plan.Keys {
		t.row("kept outside", key.Env+", for "+key.Host)
	}
}

func protected(t *table, plan *policy.Plan) {
	t.section("Protected")
	var names []string
	below := plan.ProtectedBelow()
	for _, r := range plan.ProtectedRules() {
		if r.File == "" && slices.Contains(below, r.Pattern) {
			r.Pattern = "**/" + r.Pattern
		}
		names = append(names, r.Pattern)
	}
	for _, p := range plan.Protected {
		names = append(names, strings.TrimPrefix(p.Path, plan.Project+"/"))
	}
	slices.Sort(names)
	wrapped(t, slices.Compact(names))
	t.section("Unprotected for this run")
	wrapped(t, plan.Unprotect)
}

func settings(t *table, plan *policy.Plan) {
	t.section("Environment")
	t.list("passed", plan.Env.Pass)
	t.list("set", slices.Sorted(maps.Keys(plan.Env.Set)))
	t.section("Limits")
	l := plan.Limits
	if l.Memory > 0 {
		t.row("memory", fmt.Sprintf("%.0f MiB", float64(l.Memory)/(1<<20)))
	}
	if l.CPUs > 0 {
		t.row("cpus", fmt.Sprint(l.CPUs))
	}
	if l.Pids > 0 {
		t.row("pids", fmt.Sprint(l.Pids))
	}
	if l.Timeout > 0 {
		t.row("timeout", l.Timeout.String())
	}
}
