package judge

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/projectors/internal/filetree"
	"github.com/paddock-sandbox/paddock/projectors/internal/shell"
)

func (j *Judge) show(real string) string {
	if rest, ok := strings.CutPrefix(real, j.plan.Project+"/"); ok {
		real = rest
	}
	return shorten(real)
}

func (j *Judge) unresolved(name string) Finding {
	return j.opaque(name+" leads through /proc or a loop of links", name)
}

// check decides one change of a real path.
func (j *Judge) check(kind shell.Kind, real string) Finding {
	var found Finding
	switch kind {
	case shell.Mkdir:
		found = Finding{j.plan.CheckMkdir(real), "make the folder " + j.show(real)}
	case shell.Delete:
		found = Finding{j.plan.Check(policy.Delete, real), "delete or move " + j.show(real)}
	default:
		found = Finding{j.plan.Check(policy.Write, real), "write " + j.show(real)}
	}
	if found.Liftable() && kind == shell.Delete {
		j.want(policy.Delete, policy.OpWrite, real, path.Dir(real))
	} else if found.Liftable() {
		j.want(policy.Write, policy.OpWrite, real, real)
	}
	switch {
	case found.Action == policy.Allow, found.Rule == NoRule && (found.Permits() || j.isScratch(real)):
		return pass()
	case found.Rule == NoRule && j.narrow:
		found.Rule = "no rule allows it; " + j.writeLimit()
		found.Remedy = "leave this to an agent that may write there (" + found.Remedy + ")"
	}
	return found
}

// want notes a path that the person could open. What only a subagent's role lacks is not theirs to lift.
func (j *Judge) want(class policy.Class, operation policy.Operation, real, target string) {
	const most = 8
	permit := policy.Permit{Operation: operation, Target: target}
	if j.Fenced && len(j.Wanted) < most && !slices.Contains(j.Wanted, permit) && !j.isScratch(real) && j.Run.Check(class, real).Liftable() {
		j.Wanted = append(j.Wanted, permit)
	}
}

// isScratch reports what a sandbox would have given the agent as its own: devices,
// and without a sandbox the temporary folder and the places for the agents' notes.
func (j *Judge) isScratch(real string) bool {
	if filetree.Under(real, j.plan.Project) {
		return false
	}
	if j.Fenced {
		return filetree.Under(real, "/dev/pts")
	}
	if rest, ok := strings.CutPrefix(real, j.plan.Home+"/"); ok {
		return j.KeepsNotes(rest)
	}
	return !filetree.Under(real, j.plan.Home) && (filetree.Under(real, "/tmp") || j.Temp != "" && filetree.Under(real, j.Temp))
}

func (j *Judge) change(e shell.Effect) Finding {
	real, ok := j.Tree.Resolve(e.Path, !e.NoFollow)
	if !ok {
		return j.unresolved(e.Path)
	}
	found := j.check(e.Kind, real)
	if e.Kind == shell.Write && !found.Permits() && e.Like != "" && j.Tree.IsDir(e.Like) {
		found = j.check(shell.Mkdir, real)
	}
	if e.Like == "" || !found.Permits() || j.Fenced && !j.limitsBelow(real) && j.holdsAnything(real) {
		return found
	}
	like, _ := j.Tree.Resolve(e.Like, false)
	err := j.Tree.Walk(like, &j.budget, func(name string, isDir bool) error {
		kind := e.Kind
		if isDir && kind == shell.Write {
			kind = shell.Mkdir
		}
		if found = worse(found, j.check(kind, path.Join(real, name))); !found.Permits() {
			return fs.SkipAll
		}
		return nil
	})
	if err != nil && j.narrow {
		return j.tooNarrow(j.show(like) + " holds too many files")
	}
	return found
}

// holdsAnything reports whether the caller may write and delete, below dir, what no rule names.
func (j *Judge) holdsAnything(dir string) bool {
	name := path.Join(dir, anyName)
	return j.check(shell.Write, name).Permits() && j.check(shell.Delete, name).Permits()
}

// limitsBelow reports whether a rule that the kernel does not enforce may apply below dir.
func (j *Judge) limitsBelow(dir string) bool {
	return j.reserved != nil && filetree.Under(j.plan.Project, dir) || j.ruleBelow(dir, func(r policy.Rule) bool {
		return changesFiles(r.Class) && (r.Action == policy.Ask || r.Action == policy.Deny && j.isOwn(r))
	})
}

// isOwn reports whether the hook alone enforces a rule.
func (j *Judge) isOwn(r policy.Rule) bool { return r.Role != "" && (j.plan != j.Run || !j.Fenced) }

func (j *Judge) ruleBelow(dir string, wanted func(policy.Rule) bool) bool {
	return slices.ContainsFunc(j.plan.Rules, func(r policy.Rule) (overlaps bool) {
		if wanted(r) {
			j.plan.Locate(r, func(base, _ string) {
				for _, base := range []string{base, j.plan.Links[base]} {
					overlaps = overlaps || base != "" && (filetree.Under(base, dir) || filetree.Under(dir, base))
				}
			})
		}
		return overlaps
	})
}

// indirect judges, for a narrow role, the effects that lead to changes that are not named.
func (j *Judge) indirect(e shell.Effect) Finding {
	real, ok := j.Tree.Resolve(e.Path, true)
	if !ok {
		return j.unresolved(e.Path)
	}
	if e.Kind == shell.Script {
		if j.check(shell.Write, real).Permits() || filetree.Under(real, "/dev") {
			return j.tooNarrow("the role could itself have written the code in " + j.show(real))
		}
		return pass()
	}
	if e.Kind == shell.Link && !j.Run.Check(policy.Write, real).Permits() && j.Fenced && !filetree.Under(j.plan.Project, real) && !filetree.Under(real, j.plan.Project) {
		return pass() // the kernel stops a write through it
	}
	if j.Tree.Exists(real) && !j.Tree.IsDir(real) {
		return j.check(shell.Write, real)
	}
	if j.holdsAnything(real) && !j.ruleBelow(real, func(r policy.Rule) bool { return changesFiles(r.Class) && r.Action != policy.Allow && j.isOwn(r) }) {
		return pass()
	}
	if e.Kind == shell.Link {
		return j.tooNarrow("a link would open " + j.show(real) + " to later writes")
	}
	return j.tooNarrow("it may change any file below " + j.show(real))
}

// read refuses what a rule denies or the role alone lacks. The rest is hidden by the kernel, or is not the hook's to hide.
func (j *Judge) read(e shell.Effect) Finding {
	real, ok := j.Tree.Resolve(e.Path, true)
	if !ok {
		return pass()
	}
	j.want(policy.Read, policy.OpRead, real, real)
	if d := j.plan.Check(policy.Read, real); !d.Permits() && j.refusesRead(d, real) && j.Tree.Exists(real) &&
		(!j.Tree.IsDir(real) || !j.plan.ReadableBelow(real)) {
		return Finding{d, "read " + j.show(real)}
	} else if d.Action == policy.Ask && d.Rule != NoRule {
		return Finding{d, "read " + j.show(real)}
	}
	if e.Like == "" || !j.narrowsReads() || !j.plan.DeniedBelow(policy.Read, real) {
		return pass()
	}
	found := pass()
	const remedy = "search a folder or name files that the role may read"
	err := j.Tree.Walk(real, &j.budget, func(name string, isDir bool) error {
		name = path.Join(real, name)
		if isDir {
			if path.Base(name) == ".git" || !j.plan.DeniedBelow(policy.Read, name) {
				return fs.SkipDir
			}
		} else if d := j.plan.Check(policy.Read, name); !d.Permits() && j.Run.Check(policy.Read, name).Permits() {
			d.Remedy = remedy
			found = Finding{d, "search " + j.show(real) + ", which holds " + j.show(name)}
			return fs.SkipAll
		}
		return nil
	})
	if err != nil {
		return unjudged(j.show(real)+" holds too many files", "the role's reads are narrower than the run's", remedy)
	}
	return found
}

func (j *Judge) refusesRead(d policy.Decision, real string) bool {
	return d.File != "" || j.Run.Check(policy.Read, real).Permits() || !j.Fenced && filetree.Under(real, j.plan.Project)
}

func (j *Judge) narrowsReads() bool {
	return j.plan != j.Run && (slices.Contains(j.plan.Closed, policy.Read) ||
		slices.ContainsFunc(j.plan.Rules, func(r policy.Rule) bool { return r.Class == policy.Read && r.Role != "" }))
}
