package egress

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestARefusalWaitsAndIsJudgedAgain(t *testing.T) {
	asked, answers := make(chan string), make(chan bool)
	f := start(t, Config{Plan: planFor(t, ""), InitPID: os.Getppid(), Refused: func(_ context.Context, r Refusal) bool {
		asked <- r.Program() + " " + r.Target + " " + r.Decision.Rule
		return <-answers
	}})
	f.leads("", tcpServer(t, echo))
	f.resolves("name.test", "10.0.0.1")
	s := f.open()
	s.send("CONNECT name.test:443 HTTP/1.1\r\nHost: x\r\n\r\n")
	for _, step := range [][2]string{
		{"no rule", `network.allow = ["name.test"]`},
		{"resolves to 10.0.0.1", `network.allow = ["name.test", "10.0.0.1"]`},
	} {
		if got := <-asked; !strings.HasPrefix(got, "egress.test name.test:443 "+step[0]) {
			t.Errorf("asked %q, want %q", got, step[0])
		}
		must(t, f.SetPlan(planFor(t, step[1])))
		answers <- true
	}
	if status, body := s.answer(http.MethodConnect); status != http.StatusOK {
		t.Fatalf("%d %s", status, body)
	}
	s.echoes("allowed meanwhile")

	s = f.open()
	s.send("GET http://other.test/ HTTP/1.1\r\nHost: x\r\n\r\n")
	for _, again := range []bool{true, false} {
		<-asked
		answers <- again
	}
	if status, _ := s.answer(http.MethodGet); status != http.StatusForbidden {
		t.Errorf("asking again under the same plan: %d", status)
	}
}
