package egress

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/paddock-sandbox/paddock/internal/environ"
)

// The files, in the run's folder, from which the tools inside learn whom to trust.
const (
	bundleName = "ca.pem"       // every root: most tools take one file in place of the system's
	extraName  = "ca-extra.pem" // without the system's, which would slow every start of Node
	javaName   = "ca.jks"
	wgetName   = "wgetrc"
)

func bundleVariables() []string {
	return []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
		"NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS"}
}

func extraVariables() []string { return []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"} }

// bundle is the roots that the sandbox trusts, where those are not just the system's.
type bundle struct {
	host, inside string // the run's folder
	variables    []string
	roots        []byte
}

// writeBundle returns nil if the system's roots are all that is needed.
func writeBundle(c Config, extra []byte, run *authority) (*bundle, error) {
	if run != nil {
		extra = slices.Concat(extra, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: run.certificate.Raw}))
	}
	if len(extra) == 0 || c.RunHost == "" {
		return nil, nil
	}
	b := &bundle{host: c.RunHost, inside: c.RunInside, variables: slices.Concat(bundleVariables(), c.CAVariables)}
	// These variables are about to be replaced, and the roots that they named still count inside.
	seen := []string{"", systemBundle()}
	for _, name := range slices.Concat(b.variables, extraVariables()) {
		for _, path := range []string{c.Plan.Env.Set[name], getenv(c.HostEnv, name)} {
			if slices.Contains(seen, path) {
				continue
			}
			if seen = append(seen, path); !filepath.IsAbs(path) {
				path = filepath.Join(c.Plan.Project, path)
			}
			if more, _ := readCertificates(path); !bytes.Contains(extra, more) {
				extra = slices.Concat(extra, more)
			}
		}
	}
	system, _ := os.ReadFile(systemBundle())
	b.roots = slices.Concat(extra, system)
	wgetrc, _ := readPublic("/etc/wgetrc")
	wgetrc = fmt.Appendf(wgetrc, "\nca_certificate = %s\n", filepath.Join(b.inside, bundleName))
	return b, errors.Join(b.write(bundleName, b.roots), b.write(extraName, extra), b.write(wgetName, wgetrc))
}

func (b *bundle) write(name string, content []byte) error {
	if err := os.WriteFile(filepath.Join(b.host, name), content, 0o644); err != nil {
		return fmt.Errorf("writing the roots that the sandbox trusts: %w", err)
	}
	return nil
}

// WriteJavaStore is apart from New so that it can overlap with the rest of a launch. It uses the
// one format that every version of Java reads without a password.
func (p *Proxy) WriteJavaStore() error {
	b := p.bundle
	if b == nil {
		return nil
	}
	store := keystore.New()
	count := 0
	for block, rest := pem.Decode(b.roots); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" || len(block.Bytes) == 0 {
			continue
		}
		count++
		entry := keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: block.Bytes}}
		if err := store.SetTrustedCertificateEntry(strconv.Itoa(count), entry); err != nil {
			return err
		}
	}
	content := bytes.NewBuffer(make([]byte, 0, len(b.roots)))
	// A build that names a password for the default store names this one.
	if err := store.Store(content, []byte("changeit")); err != nil {
		return err
	}
	return b.write(javaName, content.Bytes())
}

// SystemRoots names the system's file of roots, and the file on the host that the sandbox should
// see there, for programs that get no environment. Both are "" if the system's will do.
func (p *Proxy) SystemRoots() (path, replacement string) {
	if p.bundle == nil || systemBundle() == "" {
		return "", ""
	}
	return systemBundle(), filepath.Join(p.bundle.host, bundleName)
}

func (b *bundle) addTo(env environ.Env) environ.Env {
	if b == nil {
		return env
	}
	env = setAll(env, filepath.Join(b.inside, bundleName), b.variables...)
	env = setAll(env, filepath.Join(b.inside, extraName), extraVariables()...)
	env = env.Set("SYSTEM_WGETRC", filepath.Join(b.inside, wgetName))
	return addOptions(env, javaOptions, quoteOption("-Djavax.net.ssl.trustStore="+filepath.Join(b.inside, javaName)))
}

// readPublic reads a file only if everyone may, since the sandbox will see the copy.
func readPublic(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || info.Mode()&0o004 == 0 {
		return nil, err
	}
	return os.ReadFile(path)
}
