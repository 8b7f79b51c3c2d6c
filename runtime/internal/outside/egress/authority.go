package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Clients reject a certificate that lasts more than 398 days.
	certificateLife  = 390 * 24 * time.Hour
	mostCertificates = 1024
)

// authority vouches, to one sandbox, for the hosts whose TLS the proxy ends. Its key is only ever
// in this process's memory.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	everyHost   bool

	mu     sync.Mutex
	issued map[string]*tls.Certificate
}

// newAuthority takes names, addresses, "*.suffix" and "*". It can vouch for nothing else.
func newAuthority(hosts []string) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	a := &authority{key: key, everyHost: slices.Contains(hosts, "*"), issued: map[string]*tls.Certificate{}}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "paddock sandbox " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(certificateLife),
		KeyUsage: x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	if !a.everyHost {
		constrain(template, hosts)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return nil, fmt.Errorf("making the run's certificate authority: %w", err)
	}
	return a, nil
}

// constrain limits an authority to hosts. A kind of name that the constraints leave out would be
// unlimited, so both kinds are always there.
func constrain(template *x509.Certificate, hosts []string) {
	if slices.ContainsFunc(hosts, isLocalhost) {
		hosts = append(slices.Clone(hosts), "localhost", "127.0.0.1", "::1")
	}
	network := func(p netip.Prefix) *net.IPNet {
		return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if a, err := netip.ParseAddr(host); err == nil {
			template.PermittedIPRanges = append(template.PermittedIPRanges, network(netip.PrefixFrom(a, a.BitLen())))
		} else {
			template.PermittedDNSDomains = append(template.PermittedDNSDomains, constraintFor(host))
		}
	}
	if template.PermittedDNSDomains == nil {
		template.PermittedDNSDomains = []string{"invalid"}
	}
	if template.PermittedIPRanges == nil {
		template.ExcludedIPRanges = []*net.IPNet{network(netip.MustParsePrefix("0.0.0.0/0")), network(netip.MustParsePrefix("::/0"))}
	}
	template.PermittedDNSDomainsCritical = true
}

// constraintFor gives a domain, which takes in the names below it. Java rejects a whole trust
// store over a constraint with a leading dot or an underscore, so there is no narrower form.
func constraintFor(host string) string {
	domain := strings.TrimPrefix(host, "*.")
	if last := strings.LastIndexByte(domain, '_'); last >= 0 {
		if _, above, ok := strings.Cut(domain[last:], "."); ok {
			return above
		}
	}
	return domain
}

// covers reports whether the authority can vouch for a host, or for all that a pattern matches.
func (a *authority) covers(host string) bool {
	switch address := net.ParseIP(host); {
	case a == nil:
		return false
	case a.everyHost:
		return true
	case address != nil:
		return slices.ContainsFunc(a.certificate.PermittedIPRanges, func(n *net.IPNet) bool { return n.Contains(address) })
	}
	return inDomain(host, a.certificate.PermittedDNSDomains...)
}

// certificateFor makes a host's certificate when it is first needed.
func (a *authority) certificateFor(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.issued[host]; known != nil {
		return known, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"paddock sandbox"}},
		NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: a.certificate.ExtKeyUsage, BasicConstraintsValid: true,
	}
	switch address := net.ParseIP(host); {
	case isLocalhost(host):
		template.DNSNames, template.IPAddresses = []string{"localhost"}, []net.IP{{127, 0, 0, 1}, net.IPv6loopback}
	case address != nil:
		template.IPAddresses = []net.IP{address}
	default:
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if len(a.issued) == mostCertificates {
		clear(a.issued)
	}
	a.issued[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return a.issued[host], nil
}
