package committed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
	"github.com/paddock-sandbox/paddock/policy"
)

const cacheVersion = 1

// cache can be lost at any time. One that is damaged, of another version or for other rules is made again.
type cache struct {
	Version int    `json:"version"`
	Rules   string `json:"rules"`
	// Checkouts is by git folder.
	Checkouts map[string]searched `json:"checkouts"`

	changed bool
}

// searched is the result for all that the tips reach.
type searched struct {
	Tips []string `json:"tips"`
	// Found maps each denied path to a commit that adds it.
	Found map[string]string `json:"found,omitempty"`
}

func load(file string, plan *policy.Plan) *cache {
	sum := sha256.New()
	for _, rules := range [][]policy.Rule{plan.Rules, plan.Exceptions} {
		for _, r := range rules {
			if r.Class == policy.Read && r.Action == policy.Deny {
				fmt.Fprintf(sum, "%q %q", r.File, r.Pattern)
			}
		}
		fmt.Fprintln(sum)
	}
	fresh := &cache{Version: cacheVersion, Rules: fmt.Sprintf("%x", sum.Sum(nil)), Checkouts: map[string]searched{}}
	var kept cache
	if data, err := os.ReadFile(file); err != nil || pathjson.Unmarshal(data, &kept) != nil || kept.Version != fresh.Version || kept.Rules != fresh.Rules || kept.Checkouts == nil {
		return fresh
	}
	return &kept
}

func (c *cache) put(gitDir string, now searched) {
	c.changed = c.changed || !slices.Equal(c.Checkouts[gitDir].Tips, now.Tips)
	c.Checkouts[gitDir] = now
}

func (c *cache) save(file string) {
	if !c.changed {
		return
	}
	if data, err := pathjson.Marshal(c); err == nil {
		_ = renameio.WriteFile(file, data, 0o600) // the next launch searches again
	}
}
