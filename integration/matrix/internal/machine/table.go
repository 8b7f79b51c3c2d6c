package machine

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// Table renders two Markdown tables: machines against protections, and against features.
func Table(machines []*Machine) string {
	return table(machines, append([]string{"Landlock ABI", "Broker", "Namespaces"}, Protections()...), (*Machine).protectionCells) +
		"\n" + table(machines, Features(), (*Machine).featureCells)
}

// table gives root a row of its own where it differs.
func table(machines []*Machine, columns []string, cells func(*Machine, Expectation) []string) string {
	var text strings.Builder
	row := func(title string, cells []string) {
		fmt.Fprintf(&text, "| %s | %s |\n", title, strings.Join(cells, " | "))
	}
	row("Machine", columns)
	text.WriteString("|" + strings.Repeat("---|", len(columns)+1) + "\n")
	for _, m := range machines {
		if reflect.DeepEqual(m.User, *m.Root) {
			row(m.Title, cells(m, m.User))
		} else {
			row(m.Title+" (user)", cells(m, m.User))
			row(m.Title+" (root)", cells(m, *m.Root))
		}
	}
	return text.String()
}

func (m *Machine) protectionCells(e Expectation) []string {
	yesNo := map[bool]string{true: "yes", false: "no"}
	landlock := fmt.Sprint(m.Landlock)
	if m.Landlock == 0 {
		landlock = "none"
	} else if m.OrLater {
		landlock += "+"
	}
	cells := []string{landlock, yesNo[m.Broker], yesNo[e.Namespaces]}
	for _, name := range Protections() {
		if state := e.States[name]; state == policy.Enforced {
			cells = append(cells, string(state))
		} else {
			cells = append(cells, "**"+string(state)+"**")
		}
	}
	return cells
}

func (*Machine) featureCells(e Expectation) (cells []string) {
	for _, name := range Features() {
		if slices.Contains(e.Lacks, name) {
			cells = append(cells, "**no**")
		} else {
			cells = append(cells, "yes")
		}
	}
	return cells
}
