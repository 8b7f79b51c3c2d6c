package sockdiag

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketID is struct inet_diag_sockid. Ports are big-endian.
type socketID struct {
	Port, PeerPort       [2]byte
	Address, PeerAddress [16]byte
	Device               uint32
	Cookie               [2]uint32
}

// request is a netlink header and struct inet_diag_req_v2.
type request struct {
	unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              socketID
}

// answer is struct inet_diag_msg.
type answer struct {
	Family, State, Timer, Retransmits   uint8
	ID                                  socketID
	Expires, Unread, Unsent, UID, Inode uint32
}

func queryListeners(port uint16) ([]Socket, error) {
	r := request{NlMsghdr: unix.NlMsghdr{Flags: unix.NLM_F_DUMP}, States: 1 << unix.BPF_TCP_LISTEN}
	binary.BigEndian.PutUint16(r.ID.Port[:], port)
	var all []Socket
	for _, r.Family = range []uint8{unix.AF_INET, unix.AF_INET6} {
		found, err := query(r)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			if s.Local.Port() == port {
				all = append(all, s)
			}
		}
	}
	return all, nil
}

func queryConnection(local, peer netip.AddrPort) ([]Socket, error) {
	const loopbackIndex, noCookie = 1, ^uint32(0)
	// A socket that is bound to the loopback device is found only by that device's index.
	r := request{Family: unix.AF_INET6, ID: socketID{Device: loopbackIndex, Cookie: [2]uint32{noCookie, noCookie}}}
	if local.Addr().Is4() {
		r.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(r.ID.Port[:], local.Port())
	binary.BigEndian.PutUint16(r.ID.PeerPort[:], peer.Port())
	copy(r.ID.Address[:], local.Addr().AsSlice())
	copy(r.ID.PeerAddress[:], peer.Addr().AsSlice())
	return query(r)
}

func query(r request) ([]Socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	dump := r.Flags == unix.NLM_F_DUMP
	r.Len, r.Type, r.Flags, r.Protocol = uint32(binary.Size(r)), unix.SOCK_DIAG_BY_FAMILY, r.Flags|unix.NLM_F_REQUEST, unix.IPPROTO_TCP
	message, err := binary.Append(nil, binary.NativeEndian, r)
	if err != nil {
		return nil, err
	}
	if _, err := unix.Write(fd, message); err != nil {
		return nil, err
	}
	return receive(fd, dump)
}

// receive reads one answer, or a dump to its end.
func receive(fd int, dump bool) (found []Socket, err error) {
	for buffer := make([]byte, 8192); dump || found == nil; {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return found, status(message.Data)
			}
			var a answer
			if _, err := binary.Decode(message.Data, binary.NativeEndian, &a); err != nil {
				return nil, err
			}
			found = append(found, Socket{
				Local: a.address(a.ID.Address, a.ID.Port), Peer: a.address(a.ID.PeerAddress, a.ID.PeerPort),
				Listening: a.State == unix.BPF_TCP_LISTEN, UID: int(a.UID), Inode: uint64(a.Inode),
			})
		}
	}
	return found, nil
}

// status reads the negated errno with which both an error and the end of a dump begin.
func status(data []byte) error {
	var negated int32
	if _, err := binary.Decode(data, binary.NativeEndian, &negated); err != nil || negated == 0 {
		return err
	}
	return unix.Errno(-negated)
}

func (a answer) address(raw [16]byte, port [2]byte) netip.AddrPort {
	addr := netip.AddrFrom16(raw).Unmap()
	if a.Family == unix.AF_INET {
		addr = netip.AddrFrom4([4]byte(raw[:4]))
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(port[:]))
}
