package figures

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"
)

func row(target Target) Row {
	return Row{Name: "a < b", Unit: "ms", Against: "none", Target: target,
		Cells: map[string]Cell{Paddock: {6, 4}, Bubblewrap: {1, 4}, Runtime: {1234, 4}}}
}

func TestTheTableJudgesEachKindOfTarget(t *testing.T) {
	for target, want := range map[Target]string{
		{}: "", {Ratio: 1.5}: "1.5x: met", {Ratio: 1.4}: "1.4x: **missed**",
		{Value: 6}: "6 ms: met", {Value: 5}: "5 ms: **missed**", {Extra: 2}: "2 ms more: met", {Extra: 1}: "1 ms more: **missed**",
	} {
		want = "| a < b | none (4.00 ms) | 1.50x (6.00 ms) |  | 0.250x (1.00 ms) | 308x (1234 ms) | " + want + " |\n"
		if got := Table([]Row{row(target)}); !strings.HasSuffix(got, want) {
			t.Errorf("want %sat the end of\n%s", want, got)
		}
	}
}

func TestThePlotIsXMLWithEveryFigure(t *testing.T) {
	plot := Plot([]Row{row(Target{Ratio: 2})})
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(plot), &svg); err != nil || strings.Contains(plot, "%!") {
		t.Fatal(err, plot)
	}
	for _, want := range []string{"a < b", "1.50x", "0.250x", "308x", "0.5x", "1x", "200x"} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("no %q in %q", want, svg.Texts)
		}
	}
}

func TestSpliceKeepsTheRestOfThePage(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	first, _ := Splice(string(page), "FIRST\n")
	second, err := Splice(first, "SECOND\n")
	if err != nil || second != strings.Replace(first, "FIRST", "SECOND", 1) || !strings.Contains(second, "## Method") {
		t.Errorf("%v:\n%s", err, second)
	}
	if _, err := Splice("no markers", ""); err == nil {
		t.Error("a page without markers was accepted")
	}
}
