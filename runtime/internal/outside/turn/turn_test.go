package turn

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const success = `{"type":"result","subtype":"success","session_id":"s","result":"done"}` + "\n"

func TestOutcomeAndStatus(t *testing.T) {
	for _, c := range []struct {
		output string
		ending Ending
		code   int
		want   string
	}{
		{success, Ending{}, 0, `{"conversation_id":"s","result":"done","is_error":false}`},
		{success, Ending{ExitCode: 123}, 123, `"result":"done","is_error":true`},
		{`{"type":"result","subtype":"success","is_error":true,"result":"API Error"}`, Ending{}, 1, `"API Error","is_error":true`},
		{"", Ending{}, 1, `status 0 and no result`},
		{"", Ending{ExitCode: 124, TimedOut: true}, 124, `"the turn timed out","is_error":true`},
	} {
		result, err := Run(Request{Agent: "claude", Prompt: "go"}, func(_ []string, _ io.Reader, stdout *os.File) (Ending, error) {
			_, err := fmt.Fprint(stdout, c.output)
			return c.ending, err
		})
		out, _ := json.Marshal(result.Outcome)
		if err != nil || result.ExitCode != c.code || !strings.Contains(string(out), c.want) {
			t.Errorf("%+v: got %+v, %v", c, result, err)
		}
	}
}

func TestEndsThoughStdoutNeverCloses(t *testing.T) {
	var out bytes.Buffer
	result, err := Run(Request{Agent: "claude", Prompt: "go", Observe: func(event []byte) { out.Write(event) }}, func(_ []string, _ io.Reader, stdout *os.File) (Ending, error) {
		held, err := unix.Dup(int(stdout.Fd()))
		t.Cleanup(func() { unix.Close(held) })
		fmt.Fprint(stdout, success)
		return Ending{}, err
	})
	if err != nil || out.String() != strings.TrimSpace(success) || result.Result != "done" {
		t.Errorf("got %v, %s", err, &out)
	}
}

func TestBadRequestsLaunchNothing(t *testing.T) {
	for _, r := range []Request{{Agent: "gemini", Prompt: "go"}, {Agent: "codex", Prompt: " "}, {Agent: "codex", Prompt: strings.Repeat("x", MaxPrompt+1)}} {
		if _, err := Run(r, nil); err == nil {
			t.Errorf("%.20v was accepted", r)
		}
	}
}
