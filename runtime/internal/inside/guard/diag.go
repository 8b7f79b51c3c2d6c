package guard

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// diagID is struct inet_diag_sockid. Ports are big-endian.
type diagID struct {
	Port, PeerPort       [2]byte
	Address, PeerAddress [16]byte
	Device               uint32
	Cookie               [2]uint32
}

// diagRequest is a netlink header and struct inet_diag_req_v2.
type diagRequest struct {
	unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              diagID
}

// diagAnswer is struct inet_diag_msg.
type diagAnswer struct {
	Family, State, Timer, Retransmits   uint8
	ID                                  diagID
	Expires, Unread, Unsent, UID, Inode uint32
}

// queryListeners asks sock_diag, which unlike /proc does not walk the table of connections.
func queryListeners(port uint16) ([]listener, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var all []listener
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		request := diagRequest{Family: family, Protocol: unix.IPPROTO_TCP, States: 1 << unix.BPF_TCP_LISTEN}
		request.NlMsghdr = unix.NlMsghdr{
			Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
		}
		binary.BigEndian.PutUint16(request.ID.Port[:], port)
		message, err := binary.Append(nil, binary.NativeEndian, request)
		if err == nil {
			_, err = unix.Write(fd, message)
		}
		if err == nil {
			all, err = receiveListeners(fd, port, all)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func receiveListeners(fd int, port uint16, found []listener) ([]listener, error) {
	for buffer := make([]byte, 8192); ; {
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
				// The end of a dump and an error both begin with a negated errno.
				var status int32
				if _, err := binary.Decode(message.Data, binary.NativeEndian, &status); err != nil {
					return nil, err
				}
				return found, asError(unix.Errno(-status))
			}
			var answer diagAnswer
			if _, err := binary.Decode(message.Data, binary.NativeEndian, &answer); err != nil {
				return nil, err
			}
			if l := answer.listener(); l.address.Port() == port {
				found = append(found, l)
			}
		}
	}
}

func (a diagAnswer) listener() listener {
	addr := netip.AddrFrom16(a.ID.Address).Unmap()
	if a.Family == unix.AF_INET {
		addr = netip.AddrFrom4([4]byte(a.ID.Address[:4]))
	}
	return listener{address: netip.AddrPortFrom(addr, binary.BigEndian.Uint16(a.ID.Port[:])), inode: uint64(a.Inode)}
}
