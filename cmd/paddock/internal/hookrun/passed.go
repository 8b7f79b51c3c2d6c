package hookrun

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/runtime/sandbox"
)

// An agent can refuse a call that the hook has passed, and no event says so. So each passed call
// leaves a note in the sandbox's temporary folder, which is removed when the call has run. A note
// that is still there when the call is settled stands for a refusal.

func notePath(callID string) string {
	return filepath.Join(os.TempDir(), ".paddock-calls", hex.EncodeToString([]byte(callID)))
}

// notePassed loses only a line of the log if it fails.
func notePassed(callID string, decision sandbox.HookDecision) {
	data, _ := json.Marshal(decision)
	_ = os.Mkdir(filepath.Dir(notePath(callID)), 0o700)
	_ = os.WriteFile(notePath(callID), data, 0o600)
}

func takeNote(callID string) (decision sandbox.HookDecision, ok bool) {
	data, _ := os.ReadFile(notePath(callID))
	return decision, json.Unmarshal(data, &decision) == nil && os.Remove(notePath(callID)) == nil
}
