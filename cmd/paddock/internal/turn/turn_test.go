package turn

import (
	"bytes"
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
		var out bytes.Buffer
		code, err := Run(Request{Agent: "claude", Prompt: "go"}, func(_ []string, _ io.Reader, stdout *os.File) (Ending, error) {
			_, err := fmt.Fprint(stdout, c.output)
			return c.ending, err
		}, &out)
		if err != nil || code != c.code || !strings.Contains(out.String(), c.want) || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("%+v: got %d, %v, %s", c, code, err, &out)
		}
	}
}

func TestEndsThoughStdoutNeverCloses(t *testing.T) {
	var out bytes.Buffer
	_, err := Run(Request{Agent: "claude", Prompt: "go", Stream: true}, func(_ []string, _ io.Reader, stdout *os.File) (Ending, error) {
		held, err := unix.Dup(int(stdout.Fd()))
		t.Cleanup(func() { unix.Close(held) })
		fmt.Fprint(stdout, success)
		return Ending{}, err
	}, &out)
	want := `{"agent":"claude","event":` + strings.TrimSpace(success) + "}\n" + `{"conversation_id":"s","result":"done","is_error":false}` + "\n"
	if err != nil || out.String() != want {
		t.Errorf("got %v, %s", err, &out)
	}
}

func TestBadRequestsLaunchNothing(t *testing.T) {
	for _, r := range []Request{{Agent: "gemini", Prompt: "go"}, {Agent: "codex", Prompt: " "}, {Agent: "codex", Prompt: strings.Repeat("x", MaxPrompt+1)}} {
		if _, err := Run(r, nil, io.Discard); err == nil {
			t.Errorf("%.20v was accepted", r)
		}
	}
}
