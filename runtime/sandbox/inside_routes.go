package sandbox

import "net/http"

// insideRoutes answer the sandbox's own processes, which are not trusted.
func (s *Sandbox) insideRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("POST "+routeProbe, probeHandler(s.probeFromInside))
	mux.HandleFunc("POST "+routePropose, s.servePropose)
	mux.HandleFunc("POST "+routeHookLog, s.serveHookLog)
	return mux
}
