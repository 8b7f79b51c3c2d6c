package wire

import (
	"encoding/json"

	"github.com/paddock-sandbox/paddock/policy"
)

// Warm has encoding/json study the messages' types, which takes a millisecond, on a core that would be idle.
func Warm() {
	_, _ = json.Marshal(Message{})
	_ = json.Unmarshal([]byte("{}"), new(policy.Plan))
}
