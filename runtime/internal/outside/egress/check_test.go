package egress

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

func TestNamesAreCheckedInOneSpellingAndNeverLookedUpWhenDenied(t *testing.T) {
	f := allowing(t, `network.allow = ["example.com", "*.wild.test:8443", "bücher.test"]
network.deny = ["admin.wild.test"]`)
	f.leads("", tcpServer(t, echo))
	for authority, name := range map[string]string{
		"example.com:443": "example.com", "EXAMPLE.com.:443": "example.com", "a.wild.test:8443": "a.wild.test",
		"xn--bcher-kva.test:443": "xn--bcher-kva.test", "BÜCHER.test:443": "xn--bcher-kva.test",
	} {
		f.tunnel(authority).echoes("hello")
		f.saw("looked up", &f.looked, name)
	}
	f.saw("denied", &f.denied)
	f.dialed = nil
	for authority, logged := range map[string]string{
		"other.test:443": "other.test:443", "a.wild.test:443": "a.wild.test:443",
		"ADMIN.wild.test.:8443": "admin.wild.test:8443", "ａdmin.wild.test:8443": "admin.wild.test:8443",
		"example.com.other.test:443": "example.com.other.test:443",
	} {
		if status, _ := f.open().connect(authority); status != http.StatusForbidden {
			t.Errorf("CONNECT %s: %d", authority, status)
		}
		f.saw("denied", &f.denied, "net "+logged)
	}
	f.saw("looked up", &f.looked)
	f.saw("dialled", &f.dialed)
}

func TestRefusalNamesTheRuleAndTheRemedy(t *testing.T) {
	f := allowing(t, `network.deny = ["admin.test"]`)
	for authority, want := range map[string]string{
		"admin.test:443": `network.deny "admin.test" (paddock.toml:2)`,
		"other.test:443": `no rule; to allow it: network.allow = ["other.test"]`,
	} {
		if _, body := f.open().connect(authority); !strings.Contains(body, want) {
			t.Errorf("CONNECT %s: %q lacks %q", authority, body, want)
		}
	}
}

func TestAddressesThatAreNotPublicMustBeNamed(t *testing.T) {
	server := tcpServer(t, echo)
	for _, address := range []string{
		"127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "0.1.2.3", "::", "10.0.0.1", "172.16.0.1", "192.168.1.1", "fd00::1",
		"169.254.169.254", "fe80::1", "fec0::1", "100.64.0.1", "224.0.0.1", "ff02::1", "255.255.255.255", "240.0.0.1",
		"192.0.0.192", "168.63.129.16", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a9fe:a9fe", "64:ff9b:1::a00:1",
		"2002:7f00:1::", "2001:0:1::1", ownAddress, "64:ff9b::" + ownAddress,
	} {
		t.Run(address, func(t *testing.T) {
			exact := netip.AddrPortFrom(netip.MustParseAddr(address).Unmap(), 443).String()
			f := allowing(t, `network.allow = ["*", "name.test"]`)
			f.leads("", server)
			f.resolves("name.test", address)
			for _, authority := range []string{"name.test:443", exact} {
				if status, body := f.open().connect(authority); status != http.StatusForbidden || !strings.Contains(body, "network.allow") {
					t.Errorf("CONNECT %s: %d %s", authority, status, body)
				}
			}
			if status, _ := f.open().get("http://name.test/", ""); status != http.StatusForbidden {
				t.Errorf("GET: %d", status)
			}
			f.saw("dialled", &f.dialed)
			f.saw("denied", &f.denied, "net name.test:443", "net "+exact, "net name.test:80")

			f = allowing(t, fmt.Sprintf(`network.allow = ["name.test", %q]`, exact))
			f.leads("", server)
			f.resolves("name.test", address)
			f.tunnel("name.test:443").echoes("named")
			f.saw("dialled", &f.dialed, exact)
		})
	}
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	f := allowing(t, `network.allow = ["name.test"]`)
	f.leads("", tcpServer(t, echo))
	f.leads("[2001:db8::1]:443", "silence")
	f.resolves("name.test", "10.0.0.1", "2001:db8::1", "127.0.0.1", "64:ff9b::"+publicAddress)
	f.tunnel("name.test:443").echoes("past the dead route")
	f.saw("looked up", &f.looked, "name.test")
	f.saw("dialled", &f.dialed, "[2001:db8::1]:443", "[64:ff9b::cb00:7107]:443")
}

func TestDeniedAddressBeatsAllowedName(t *testing.T) {
	f := allowing(t, `network.allow = ["name.test"]`+"\n"+`network.deny = ["203.0.113.9"]`)
	f.leads("", tcpServer(t, echo))
	f.tunnel("name.test:443").echoes("control")
	for _, address := range []string{"203.0.113.9", "::ffff:203.0.113.9", "64:ff9b::203.0.113.9"} {
		f.resolves("name.test", address)
		if status, body := f.open().connect("name.test:443"); status != http.StatusForbidden || !strings.Contains(body, "network.deny") {
			t.Errorf("%s: %d %s", address, status, body)
		}
	}
}

func TestOwnModelEndpointMayBePrivate(t *testing.T) {
	f := start(t, Config{Plan: planFor(t, "", "llm.corp.test:443", "api.anthropic.com:443")})
	f.leads("", tcpServer(t, echo))
	f.resolves("llm.corp.test", "10.0.0.1")
	f.tunnel("llm.corp.test:443").echoes("gateway")
	for name, address := range map[string]string{"llm.corp.test": "169.254.169.254", "api.anthropic.com": "10.0.0.1"} {
		f.resolves(name, address)
		if status, _ := f.open().connect(name + ":443"); status != http.StatusForbidden {
			t.Errorf("%s at %s: %d", name, address, status)
		}
	}
}

func TestMalformedTargetsGoNowhere(t *testing.T) {
	f := allowing(t, `network.allow = ["*"]`)
	for _, authority := range []string{
		"example.com", "example.com:0", "example.com:65536", ":443", "a..b:443", "example.com..:443",
		"2130706433:443", "0x7f.1:443", "127.1:443", "0177.0.0.1:443", "[fe80::1%25lo]:443", strings.Repeat("a.", 130) + "b:443",
	} {
		if status, _ := f.open().connect(authority); status != http.StatusBadRequest {
			t.Errorf("CONNECT %s: %d", authority, status)
		}
	}
	f.saw("looked up", &f.looked)
	f.saw("dialled", &f.dialed)
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"Example.com.:443", "[::ffff:1.2.3.4]:80", "bücher.test:1", "a\r\nb:1", "１.２.３.４:5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, authority string) {
		first, err := parseAuthority(authority)
		if err != nil {
			return
		}
		if again, err := parseAuthority(first.String()); again != first {
			t.Fatalf("%q reads as %v, then as %v, %v", authority, first, again, err)
		}
		if strings.Trim(first.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:") != "" {
			t.Fatalf("%q is not safe in a header", first.host)
		}
	})
}
