package machine

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// Table renders machines against protections as Markdown. Root gets a row of its own where it differs.
func Table(machines []*Machine) string {
	head := append([]string{"Machine", "Landlock ABI", "Broker", "Namespaces"}, Protections()...)
	var table strings.Builder
	fmt.Fprintf(&table, "| %s |\n|%s\n", strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	for _, m := range machines {
		if reflect.DeepEqual(m.User, *m.Root) {
			table.WriteString(m.row("", m.User))
		} else {
			table.WriteString(m.row(" (user)", m.User) + m.row(" (root)", *m.Root))
		}
	}
	return table.String()
}

func (m *Machine) row(who string, e Expectation) string {
	yesNo := map[bool]string{true: "yes", false: "no"}
	landlock := fmt.Sprint(m.Landlock)
	if m.Landlock == 0 {
		landlock = "none"
	} else if m.OrLater {
		landlock += "+"
	}
	cells := []string{m.Title + who, landlock, yesNo[m.Broker], yesNo[e.Namespaces]}
	for _, name := range Protections() {
		if state := e.States[name]; state == policy.Enforced {
			cells = append(cells, string(state))
		} else {
			cells = append(cells, "**"+string(state)+"**")
		}
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
