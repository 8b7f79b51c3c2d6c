package egress

import (
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
)

// The part of SOCKS5 (RFC 1928) that a client without a login needs.
const (
	socksVersion = 5

	socksNoLogin  = 0x00
	socksNoMethod = 0xff

	socksConnect = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4
)

// socksReply is the status of a request; as an error, the status to answer with.
type socksReply byte

const (
	socksSucceeded   socksReply = 0
	socksNotAllowed  socksReply = 2
	socksUnreachable socksReply = 4
	socksRefused     socksReply = 5
	socksBadCommand  socksReply = 7
	socksBadAddress  socksReply = 8
)

func (r socksReply) Error() string { return "SOCKS5 status " + strconv.Itoa(int(r)) }

func (r socksReply) send(w io.Writer) {
	_, _ = w.Write([]byte{socksVersion, byte(r), 0, socksIPv4, 0, 0, 0, 0, 0, 0})
}

func (p *Proxy) serveSOCKS(c *client) {
	t, err := readSOCKSRequest(c, c)
	if err != nil {
		var reply socksReply
		if errors.As(err, &reply) {
			reply.send(c)
		}
		c.Close()
		return
	}
	p.tunnel(c, t, func(err error) {
		var refused *refusal
		switch {
		case err == nil:
			socksSucceeded.send(c)
		case errors.As(err, &refused):
			socksNotAllowed.send(c)
		case errors.Is(err, syscall.ECONNREFUSED):
			socksRefused.send(c)
		default:
			socksUnreachable.send(c)
		}
	})
}

// readSOCKSRequest answers the greeting and reads exactly one request.
func readSOCKSRequest(r io.Reader, w io.Writer) (target, error) {
	var err error
	take := func(n byte) []byte {
		b := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(r, b)
		}
		return b
	}
	methods := take(take(2)[1])
	if err != nil {
		return target{}, err
	}
	if !slices.Contains(methods, socksNoLogin) {
		_, _ = w.Write([]byte{socksVersion, socksNoMethod})
		return target{}, errors.New("the client insists on a login")
	}
	_, err = w.Write([]byte{socksVersion, socksNoLogin})

	header := take(4)
	var host string
	switch header[3] {
	case socksIPv4:
		host = netip.AddrFrom4([4]byte(take(4))).String()
	case socksIPv6:
		host = netip.AddrFrom16([16]byte(take(16))).String()
	case socksName:
		host = string(take(take(1)[0]))
	default:
		return target{}, socksBadAddress
	}
	port := binary.BigEndian.Uint16(take(2))
	if err != nil {
		return target{}, err
	}
	if header[0] != socksVersion || header[1] != socksConnect {
		return target{}, socksBadCommand
	}
	t, err := parseTarget(host, strconv.Itoa(int(port)))
	if err != nil {
		return target{}, socksBadAddress
	}
	return t, nil
}
