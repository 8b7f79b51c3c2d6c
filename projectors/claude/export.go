package claude

import (
	"encoding/json"
	"fmt"

	"github.com/paddock-sandbox/paddock/internal/tree"
	"github.com/paddock-sandbox/paddock/policy"
)

const exportVersion = 1

// export restates a plan as settings for a Claude Code that runs without
// paddock. It leaves Claude's own sandbox as it is.
func export(plan *policy.Plan, hook string, _ []byte) ([]byte, []string, error) {
	rules, notices := permissionRules(plan, true)
	own := ownSettings(rules, hook)
	mode := postureMode(plan.Posture)
	if mode == bypass {
		mode = postureMode(policy.Ask)
		notices = append(notices, "Claude ignores "+bypass+" in this file; for posture \"allow\", start it with --permission-mode "+bypass)
	}
	own["permissions"].(tree.Map)["defaultMode"] = mode
	own["paddock"] = tree.Map{"version": exportVersion, "note": "Written by `paddock export`, which replaces this file."}
	return tree.FormatJSON(own), notices, nil
}

// exported reports whether Export wrote these settings.
func exported(settings []byte) (bool, error) {
	var file struct {
		Paddock struct {
			Version int `json:"version"`
		} `json:"paddock"`
	}
	if json.Unmarshal(settings, &file) != nil {
		return false, nil
	}
	if file.Paddock.Version > exportVersion {
		return false, fmt.Errorf("it has version %d: a newer paddock wrote it; upgrade paddock", file.Paddock.Version)
	}
	return file.Paddock.Version > 0, nil
}
