package gate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/runtime/internal/outside/gitread"
)

// Outgoing lists the changes to protected paths in the commits that tip leads to and none of known does,
// oldest first and whoever made them. root is where the commits' files would lie.
func Outgoing(git *gitread.Git, plan *policy.Plan, root, tip string, known []string) (found []gitread.Committed, err error) {
	order, _, err := git.Commits([]string{tip}, known)
	if err != nil {
		return nil, err
	}
	slices.Reverse(order)
	changes, err := git.Diff(order)
	if err != nil {
		return nil, err
	}
	objects, rules := git.Objects(), rules{plan}
	defer objects.Close()
	for _, id := range order {
		c := objects.Commit(id)
		if c == nil || len(c.Parents) > maxParents {
			return nil, fmt.Errorf("commit %.10s cannot be read, or has over %d parents", id, maxParents)
		}
		if len(c.Parents) > 1 {
			dropped, err := droppedByMerge(git, c)
			if err != nil {
				return nil, err
			}
			changes = append(changes, dropped...)
		}
	}
	read := func(v gitread.Version) []byte {
		_, content := objects.Read(v.ID)
		return content
	}
	return slices.DeleteFunc(changes, func(c gitread.Committed) bool {
		return !rules.guards(root, c.Change) || rules.permits(filepath.Join(root, c.Path), c.Change, read)
	}), nil
}

// droppedByMerge finds where a merge takes one parent's version although another parent changed the path.
// Such a merge differs from no parent in all, so the usual diff is silent.
func droppedByMerge(git *gitread.Git, merge *gitread.Commit) (dropped []gitread.Committed, err error) {
	for i, parent := range merge.Parents {
		changes, err := git.Diff([]string{merge.ID + " " + parent})
		if err != nil {
			return nil, err
		}
		// Sides that share no history start from nothing.
		fork, _ := git.Run(nil, slices.Concat([]string{"merge-base", parent}, merge.Parents[:i], merge.Parents[i+1:])...)
		changedHere := map[string]bool{}
		if fork = strings.TrimSpace(fork); fork != "" {
			own, err := git.Diff([]string{parent + " " + fork})
			if err != nil {
				return nil, err
			}
			for _, c := range own {
				changedHere[c.Path] = true
			}
		}
		for _, c := range changes {
			if changedHere[c.Path] || fork == "" && !c.From.Absent() {
				dropped = append(dropped, c)
			}
		}
	}
	return dropped, nil
}
