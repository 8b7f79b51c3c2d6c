package egress

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
)

const largestBundle = 4 << 20

// trust is the user's certificate authorities on top of the system's. The run's own is not among them.
type trust struct {
	custom []byte                // PEM
	roots  func() *x509.CertPool // nil stands for the system's alone
}

// newTrust collects network.ca and the authorities that the user's tools
// already trust by way of the environment.
func newTrust(c Config) (*trust, error) {
	var custom []byte
	if path := c.Plan.Network.CA; path != "" {
		var err error
		if custom, err = readCertificates(path); err != nil {
			return nil, fmt.Errorf("network.ca: %w; name a PEM file that holds the authority's certificate", err)
		}
	}
	system := systemBundle()
	seen := []string{"", system}
	for _, name := range append([]string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"}, c.CAVariables...) {
		if path := getenv(c.HostEnv, name); !slices.Contains(seen, path) {
			seen = append(seen, path)
			// The tools themselves carry on when such a file is missing.
			more, _ := readCertificates(path)
			custom = append(custom, more...)
		}
	}
	if len(custom) == 0 {
		return &trust{roots: func() *x509.CertPool { return nil }}, nil
	}
	return &trust{custom: custom, roots: sync.OnceValue(func() *x509.CertPool {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(custom)
		return pool
	})}, nil
}

func systemBundle() string {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// readCertificates returns the certificates of a PEM or DER file as PEM, and
// nothing else: such a file often holds the private key too.
func readCertificates(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > largestBundle {
		return nil, fmt.Errorf("%s is not a regular file of at most 4 MiB", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, largestBundle))
	if err != nil {
		return nil, err
	}
	var certificates []byte
	add := func(der []byte) {
		certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			add(block.Bytes)
		}
	}
	if certificates == nil {
		if _, err := x509.ParseCertificate(data); err != nil {
			return nil, errors.New("no certificate in " + path)
		}
		add(data)
	}
	return certificates, nil
}
