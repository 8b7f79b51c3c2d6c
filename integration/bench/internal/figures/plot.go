package figures

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The plot's measures, in pixels.
const (
	width, left, right = 860, 270, 790
	top, bar, gap      = 64, 12, 14
	leastRow           = 2 * bar
)

// colours stay apart under colour blindness.
var colours = map[string]string{Paddock: "#0072b2", Restricted: "#56b4e9", Bubblewrap: "#999999", Runtime: "#e69f00"}

// Plot renders the ratios as SVG: bars that grow from 1x, on a logarithmic axis.
func Plot(rows []Row) string {
	least, most := 0.5, 2.0
	for _, row := range rows {
		for _, cell := range row.Cells {
			least, most = min(least, cell.ratio()), max(most, cell.ratio(), row.Target.Ratio)
		}
	}
	x := func(ratio float64) float64 { return left + (right-left)*math.Log(ratio/least)/math.Log(most/least) }

	var bars strings.Builder
	y := top
	for _, row := range rows {
		start := y
		fmt.Fprintf(&bars, `<text x="10" y="%d">%s</text><text x="10" y="%d" font-size="10" fill="#666">against %s</text>`+"\n",
			y+10, html.EscapeString(row.Name), y+23, html.EscapeString(row.Against))
		for _, column := range columns {
			if cell, ok := row.Cells[column]; ok {
				from, to := x(min(1, cell.ratio())), x(max(1, cell.ratio()))
				fmt.Fprintf(&bars, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d" font-size="10">%sx</text>`+"\n",
					from, y, max(to-from, 1), bar-1, colours[column], to+4, y+bar-3, number(cell.ratio()))
				y += bar
			}
		}
		if row.Target.Ratio > 0 {
			fmt.Fprintf(&bars, `<path d="M%.1f %dv%d" stroke="#c00" stroke-width="2"/>`+"\n", x(row.Target.Ratio), start-4, bar+3)
		}
		y = max(y, start+leastRow) + gap
	}

	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n", width, y)
	out.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, column := range columns {
		fmt.Fprintf(&out, `<rect x="%d" y="12" width="12" height="12" fill="%s"/><text x="%d" y="22">%s</text>`+"\n", 10+i*180, colours[column], 27+i*180, column)
	}
	out.WriteString(`<path d="M736 11v14" stroke="#c00" stroke-width="2"/><text x="745" y="22">target</text>` + "\n")
	out.WriteString(`<text x="10" y="52" fill="#666">Cost as a ratio; less is better</text>` + "\n")
	for decade := 0.01; decade <= most; decade *= 10 {
		for _, tick := range []float64{decade, 2 * decade, 5 * decade} {
			if tick >= least && tick <= most {
				fmt.Fprintf(&out, `<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1[1]f" y="52" text-anchor="middle">%.4[4]gx</text>`+"\n", x(tick), top-6, y-gap/2, tick)
			}
		}
	}
	return out.String() + bars.String() + "</svg>\n"
}
