// Package stream reads the JSON lines that an agent prints during a headless turn.
package stream

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
)

// MaxLine bounds the memory that an agent can make its reader use.
const MaxLine = 64 << 20

// Each calls handle with every line that is a JSON object of at most MaxLine
// bytes. The line is valid only during the call.
func Each(r io.Reader, handle func(line []byte)) error {
	reader := bufio.NewReaderSize(r, 64<<10)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= MaxLine {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(line) > 0 && len(line) <= MaxLine && line[0] == '{' && json.Valid(line) {
			handle(line)
		}
		line = line[:0]
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
