package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/printable"
)

// Dispatch runs `paddock __connect HOST PORT` and exits, if that is this
// process's command line.
func Dispatch() {
	if len(os.Args) < 2 || os.Args[1] != connectVerb {
		return
	}
	err := errors.New(connectVerb + " HOST PORT is ssh's ProxyCommand inside a sandbox that has a proxy")
	if proxy := os.Getenv(proxyVariable); proxy != "" && len(os.Args) == 4 {
		err = connectStreams(context.Background(), proxy, os.Args[2], os.Args[3], os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "paddock:", printable.Text(err.Error()))
		os.Exit(125)
	}
	os.Exit(0)
}

// connectStreams runs inside the sandbox. It joins in and out to host and port by
// way of the proxy, until the far end has finished.
func connectStreams(ctx context.Context, proxy, host, port string, in io.Reader, out io.Writer) error {
	t, err := parseTarget(host, port)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", proxy)
	if err != nil {
		return fmt.Errorf("reaching the sandbox's proxy: %w", err)
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", t); err != nil {
		return err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect})
	if err != nil {
		return fmt.Errorf("the sandbox's proxy did not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return errors.New(strings.TrimPrefix(strings.TrimSpace(string(reason)), "paddock: "))
	}
	go func() {
		_, _ = io.Copy(conn, in)
		_ = closeWrite(conn)
	}()
	_, err = io.Copy(out, reader)
	return err
}
