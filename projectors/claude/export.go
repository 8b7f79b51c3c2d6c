package claude

import (
	"encoding/json"
	"fmt"

	"github.com/paddock-sandbox/paddock/policy"
)

// ExportFile is where Export's result belongs, from the folder that Claude starts in.
const ExportFile = ".claude/settings.local.json"

const exportVersion = 1

// Export restates a plan as settings for a Claude Code that runs without
// paddock. It leaves Claude's own sandbox as it is. A nil plan gives nil.
func Export(plan *policy.Plan, hook string) (settings []byte, notices []string) {
	if plan == nil {
		return nil, nil
	}
	rules, notices := permissionRules(plan, true)
	own := ownSettings(rules, hook)
	mode := postureMode(plan.Posture)
	if mode == bypass {
		mode = postureMode(policy.Ask)
		notices = append(notices, "Claude ignores "+bypass+" in this file; for posture \"allow\", start it with --permission-mode "+bypass)
	}
	own["permissions"].(object)["defaultMode"] = mode
	own["paddock"] = object{"version": exportVersion, "note": "Written by `paddock export`, which replaces this file."}
	return encode(own), notices
}

// Exported reports whether Export wrote these settings.
func Exported(settings []byte) (bool, error) {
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
