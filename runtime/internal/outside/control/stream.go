package control

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/internal/pathjson"
)

// Send writes one line of JSON for each value, as it comes, until values ends or the client goes.
func Send[T any](w http.ResponseWriter, values iter.Seq[T]) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	flow := http.NewResponseController(w)
	_ = flow.SetReadDeadline(time.Time{})
	_ = flow.Flush()
	for value := range values {
		line, err := pathjson.Marshal(value)
		if err == nil {
			_ = flow.SetWriteDeadline(time.Now().Add(patience))
			_, err = w.Write(append(line, '\n'))
		}
		if err != nil || flow.Flush() != nil {
			return
		}
	}
}

// Get returns the values that a route sends, one to a line. The server has the request when Get
// returns. The channel is closed when the server has finished or ctx ends.
func Get[T any](ctx context.Context, socket, route string) (<-chan T, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://paddock"+route, nil)
	if err != nil {
		return nil, err
	}
	conn, err := Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	hangUp := func() { stop(); conn.Close() }
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // Closing the connection does.
	}
	if err == nil && response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		err = failureOf(body)
	}
	if err != nil {
		hangUp()
		return nil, errors.Join(ctx.Err(), err)
	}
	values := make(chan T)
	go func() {
		defer close(values)
		defer hangUp()
		for lines := bufio.NewReader(response.Body); ; {
			var value T
			if line, err := lines.ReadBytes('\n'); err != nil || pathjson.Unmarshal(line, &value) != nil {
				return
			}
			select {
			case values <- value:
			case <-ctx.Done():
				return
			}
		}
	}()
	return values, nil
}
