// Package figures renders what the benchmarks measured.
package figures

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The sandboxes that are compared, in the order of the table's columns.
const (
	Paddock    = "paddock"
	Restricted = "paddock, no namespaces"
	Bubblewrap = "bubblewrap"
	Runtime    = "sandbox-runtime"
)

var columns = []string{Paddock, Restricted, Bubblewrap, Runtime}

// Row is one case. Every figure is a cost, so less is better.
type Row struct {
	Name, Unit string
	// Against names what the ratios are relative to.
	Against string
	Cells   map[string]Cell
	Target  Target
}

// Cell is one sandbox's figure, and the figure that it is compared with.
type Cell struct{ Value, Base float64 }

func (c Cell) ratio() float64 { return c.Value / c.Base }

// Target bounds paddock's ratio, its value or its excess over the base. At most one is set.
type Target struct{ Ratio, Value, Extra float64 }

func (r Row) verdict() string {
	cell := r.Cells[Paddock]
	var bound string
	var met bool
	switch t := r.Target; {
	case t.Ratio > 0:
		bound, met = fmt.Sprintf("%gx", t.Ratio), cell.ratio() <= t.Ratio
	case t.Value > 0:
		bound, met = fmt.Sprintf("%g %s", t.Value, r.Unit), cell.Value <= t.Value
	case t.Extra > 0:
		bound, met = fmt.Sprintf("%g %s more", t.Extra, r.Unit), cell.Value-cell.Base <= t.Extra
	default:
		return ""
	}
	if met {
		return bound + ": met"
	}
	return bound + ": **missed**"
}

// number keeps three digits, or all those before the point.
func number(value float64) string {
	decimals := 0
	for limit := 100.0; value < limit && decimals < 3; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// Table renders rows as Markdown.
func Table(rows []Row) string {
	var out strings.Builder
	line := func(cells ...string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	line(slices.Concat([]string{"Case", "Against"}, columns, []string{"Target for paddock"})...)
	out.WriteString(strings.Repeat("|---", len(columns)+3) + "|\n")
	for _, row := range rows {
		cells := []string{row.Name, fmt.Sprintf("%s (%s %s)", row.Against, number(row.Cells[Paddock].Base), row.Unit)}
		for _, column := range columns {
			text := ""
			if cell, ok := row.Cells[column]; ok {
				text = fmt.Sprintf("%sx (%s %s)", number(cell.ratio()), number(cell.Value), row.Unit)
			}
			cells = append(cells, text)
		}
		line(append(cells, row.verdict())...)
	}
	return out.String()
}

// Splice replaces what a page has between its two markers.
func Splice(page, content string) (string, error) {
	const begin, end = "<!-- make bench: begin -->\n", "<!-- make bench: end -->\n"
	before, rest, _ := strings.Cut(page, begin)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return "", fmt.Errorf("the page needs the lines %q and %q", begin, end)
	}
	return before + begin + content + end + after, nil
}
