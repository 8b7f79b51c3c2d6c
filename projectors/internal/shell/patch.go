package shell

import "strings"

// AnalysePatch lists the effects of a patch in the format of Codex's apply_patch.
func AnalysePatch(patch string, c Context) []Effect {
	a, start := newAnalysis(c)
	applying := a.at(start)
	applying.name = "apply_patch"
	applying.patch(patch)
	return a.finish()
}

// patch reads headers more loosely than Codex does, so that it misses none.
func (c *call) patch(patch string) {
	if computed(patch) {
		c.opaque("the patch is computed when the command runs")
	}
	updated := ""
	for line := range strings.Lines(patch) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		if !ok {
			continue
		}
		action, file, _ := strings.Cut(header, ": ")
		switch action {
		case "Add File":
			c.each(Write, file)
		case "Update File":
			updated = file
			c.each(Write, file)
		case "Delete File":
			c.tree(Delete, file, false)
		case "Move to":
			c.tree(Delete, updated, false)
			c.each(Write, file)
		}
	}
}
