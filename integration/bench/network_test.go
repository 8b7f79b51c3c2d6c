//go:build integration

package bench_test

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/integration/bench/internal/figures"
	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

func init() { rig.Workload("requester", requester) }

// requester gets a URL on one connection for each line on stdin, and prints the nanoseconds it took.
func requester(args []string) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request, err := http.NewRequest(http.MethodGet, args[0], nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
		began := time.Now()
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %w", response.Status, err)
		}
		fmt.Println(time.Since(began).Nanoseconds())
	}
	return nil
}

// inspection times a request that meets a request rule, gets a key, and has its answer searched for it.
func inspection(b *testing.B) []figures.Row {
	const token = "a-token-of-the-usual-length-0123456789"
	page := make([]byte, 4<<10)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write(page)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	p, place := newProject(b), server.Listener.Addr().(*net.TCPAddr).String()
	p.Write(p.Outside+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	p.Setenv("SSL_CERT_FILE", p.Outside+"/ca.pem")
	p.Setenv("TOKEN", token)
	p.Policy(fmt.Sprintf("network.allow = ['GET %s/repos/**']\nkeys.TOKEN.host = %[1]q", place))
	contenders, clients := []string{native, figures.Paddock, figures.Restricted}, map[string]func(int) int{}
	for _, contender := range contenders {
		clients[contender] = p.converse(p.under(contender, rig.Self(), "requester", server.URL+"/repos/acme/app"))
	}
	medians := interleave(500, contenders, func(contender string, _ int) (float64, bool) {
		return milliseconds(time.Duration(clients[contender](1))), true
	})
	return []figures.Row{against(native, "Inspected request", "ms", figures.Target{Extra: 2}, medians)}
}
