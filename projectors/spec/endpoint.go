package spec

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
)

// Endpoint returns the host and port of a base URL.
func Endpoint(base, source string) (host, hostPort string, err error) {
	u, err := url.Parse(base)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The URL is not repeated, because it may hold a password.
		return "", "", fmt.Errorf("%s is not a base URL; write it like https://gateway.example.com/v1", source)
	}
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return u.Hostname(), net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), nil
}
