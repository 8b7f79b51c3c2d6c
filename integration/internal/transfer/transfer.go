// Package transfer is a server that sends bytes on request, and its client, for loading a proxy.
package transfer

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
)

// Source sends as many bytes as each line asks for.
func Source(conn net.Conn) {
	var chunk []byte
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		for left, _ := strconv.Atoi(lines.Text()); left > 0; left -= len(chunk) {
			if size := min(left, 256<<10); size != len(chunk) {
				chunk = make([]byte, size)
			}
			if _, err := conn.Write(chunk); err != nil {
				return
			}
		}
	}
}

// Reach connects through HTTP_PROXY where that is set, whatever NO_PROXY says.
func Reach(target string) (net.Conn, error) {
	proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil {
		return nil, err
	}
	if proxy.Host == "" {
		return net.Dial("tcp", target)
	}
	// Looking up "localhost" is no part of a proxy's cost.
	conn, err := net.Dial("tcp", "127.0.0.1:"+proxy.Port())
	if err != nil {
		return nil, err
	}
	var login string
	if password, ok := proxy.User.Password(); ok {
		login = "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)) + "\r\n"
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", target, login)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("CONNECT: %s", response.Status)
	}
	return conn, err
}

// Download asks a Source for size bytes, and reads them through buffer.
func Download(conn net.Conn, size int, buffer []byte) error {
	_, err := fmt.Fprintln(conn, size)
	for size > 0 && err == nil {
		var n int
		n, err = conn.Read(buffer)
		size -= n
	}
	return err
}
