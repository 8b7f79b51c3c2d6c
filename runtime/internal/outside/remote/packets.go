package remote

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
)

// Git frames its messages as packets: four hex digits of length, which count themselves, then the data.

const (
	flush     = "0000"
	delimiter = "0001"
	maxPacket = 65520
	// maxRequest bounds what git sends before a flush. It has room for over a million refs.
	maxRequest = 64 << 20
)

func packet(data string) string { return fmt.Sprintf("%04x%s", len(data)+4, data) }

var errProtocol = errors.New("that is not git's protocol")

// readPacket returns a whole packet, with its length.
func readPacket(r io.Reader) (string, error) {
	head := make([]byte, 4)
	if _, err := io.ReadFull(r, head); err != nil {
		return "", err
	}
	size, err := strconv.ParseUint(string(head), 16, 16)
	switch {
	case string(head) == flush || string(head) == delimiter:
		return string(head), nil
	case err != nil || size <= 4 || size > maxPacket:
		return "", errProtocol
	}
	data := make([]byte, size-4)
	if _, err := io.ReadFull(r, data); err != nil {
		return "", io.ErrUnexpectedEOF
	}
	return string(head) + string(data), nil
}

// readRequest reads up to a flush. It returns the packets as they came, and their text. If git has no more to say, there are no lines.
func readRequest(r io.Reader) (raw string, lines []string, err error) {
	var all strings.Builder
	for {
		p, err := readPacket(r)
		switch all.WriteString(p); {
		case errors.Is(err, io.EOF) && all.Len() == 0:
			return "", nil, nil
		case err != nil:
			return "", nil, err
		case all.Len() > maxRequest:
			return "", nil, fmt.Errorf("a request may have %d MiB at most", maxRequest>>20)
		case p == flush:
			return all.String(), lines, nil
		case p != delimiter:
			lines = append(lines, strings.TrimSuffix(p[4:], "\n"))
		}
	}
}

// The bands, by which the launcher's packets to the helper are told apart.
const (
	dataBand    = 1
	messageBand = 2
	failureBand = 3
)

// band writes its share of one connection.
type band struct {
	mu     *sync.Mutex
	to     io.Writer
	number byte
}

func (b band) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for rest := data; len(rest) > 0; {
		part := rest[:min(len(rest), maxPacket-5)]
		if _, err := io.WriteString(b.to, packet(string(rune(b.number))+string(part))); err != nil {
			return 0, err
		}
		rest = rest[len(part):]
	}
	return len(data), nil
}
