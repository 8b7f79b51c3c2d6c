//go:build integration

package restricted

import (
	"testing"

	"github.com/paddock-sandbox/paddock/integration/internal/rig"
)

// The pool needs a Unix socket in TMPDIR and descriptor passing; the rest is glibc's way with sockets and threads.
const pythonWork = `
import asyncio, multiprocessing, signal, socket, threading

async def echo():
    async def answer(reader, writer):
        writer.write(await reader.readline())
        writer.close()
    server = await asyncio.start_server(answer, "0.0.0.0", 0)
    reader, writer = await asyncio.open_connection("localhost", server.sockets[0].getsockname()[1])
    writer.write(b"echoed\n")
    print((await reader.readline()).decode())

if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
    asyncio.run(echo())
    print("lo is", socket.if_nametoindex("lo"))
    signal.signal(signal.SIGUSR1, lambda *_: print("signalled"))
    signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
`

func TestPythonWorks(t *testing.T) {
	rig.Need(t, "/usr/bin/python3")
	hosts(t, func(t *testing.T, w *rig.World) {
		w.Write("work.py", pythonWork)
		w.Sh("/usr/bin/python3 work.py").OK().Prints("[1, 2]", "echoed", "lo is 1", "signalled").Hides("denied")
	})
}
