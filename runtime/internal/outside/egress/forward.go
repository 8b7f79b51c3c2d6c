package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"

	"github.com/paddock-sandbox/paddock/policy"
)

func (e exchange) url() *url.URL {
	host := e.target.String()
	if port := defaultPort(e.scheme); port == fmt.Sprint(e.target.port) {
		host = host[:len(host)-len(port)-1]
	}
	return &url.URL{Scheme: e.scheme, Host: host, Path: e.path.Path, RawPath: e.path.RawPath, RawQuery: e.path.RawQuery}
}

// forward streams a request and its answer. It follows no redirect but a registry's.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, e exchange) {
	via, err := p.chooseWay(r.Context(), e.scheme, e.target)
	if err != nil {
		fail(w, err)
		return
	}
	searched := e.searched()
	e.secrets = slices.Concat(e.secrets, loginSecrets(via))
	var transport http.RoundTripper = p.transports()[way{chained: via != nil, http2: r.ProtoMajor == 2}]
	if p.isDownload(r, e) {
		transport = p.fetchingDownloads(transport)
	}
	if e.intercept != nil {
		transport = e.intercept.before(transport)
	}
	// Otherwise an early answer would cut off the request's body.
	_ = http.NewResponseController(w).EnableFullDuplex()
	w.Header()["Content-Type"] = nil // no guessing
	// Trailers are sent after the handler returns.
	defer e.secrets.header(w.Header())
	(&httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		BufferPool:    bufferPool{},
		ErrorLog:      silentLog(),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL, request.Out.Host = e.url(), ""
		},
		ModifyResponse: func(response *http.Response) error {
			if via != nil && response.StatusCode == http.StatusProxyAuthRequired {
				return fmt.Errorf("company proxy: %w", errProxyLogin)
			}
			if e.route != nil {
				e.route.keepRedirect(response)
			}
			if searched {
				if err := decompress(response); err != nil {
					return err
				}
			}
			e.secrets.response(response)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			w.Header().Set("Connection", "close")
			answer(w, statusOf(err), e.secrets.text(err.Error()))
		},
	}).ServeHTTP(redactingWriter{w, e.secrets}, r)
}

type bufferPool struct{}

func (bufferPool) Get() []byte  { return buffers.Get().(*[copyBuffer]byte)[:] }
func (bufferPool) Put(b []byte) { buffers.Put((*[copyBuffer]byte)(b)) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (at *intercept) before(upstream http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := at.RoundTrip(r, upstream)
		if err == nil {
			response.Request = r
		}
		return response, err
	})
}

// Upstream carries the launcher's own requests, through the company proxy and with the same
// authorities. They need no allow entry, though a deny of the host and the address rules apply.
func (p *Proxy) Upstream() http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		var via *url.URL
		t, err := parseTarget(r.URL.Hostname(), portOf(r.URL))
		if err == nil {
			err = p.judge(r.Context(), t.String(), func() policy.Decision {
				return p.plan().CheckRequest(policy.Request{Host: t.host, Port: int(t.port), Keyed: true})
			})
		}
		if err == nil {
			via, err = p.chooseWay(r.Context(), r.URL.Scheme, t)
		}
		if err != nil {
			if r.Body != nil {
				r.Body.Close()
			}
			return nil, err
		}
		return p.transports()[way{chained: via != nil}].RoundTrip(r)
	})
}

// way picks a pool of connections. A request goes on in the version of HTTP that it came in.
type way struct{ chained, http2 bool }

func (p *Proxy) newTransports() map[way]*http.Transport {
	all := map[way]*http.Transport{}
	for _, w := range []way{{false, false}, {false, true}, {true, false}, {true, true}} {
		all[w] = p.newTransport(w)
		context.AfterFunc(p.ctx, all[w].CloseIdleConnections)
	}
	return all
}

func (p *Proxy) newTransport(w way) *http.Transport {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			t, err := parseAuthority(address)
			if err != nil {
				return nil, err
			}
			return p.dialDirect(ctx, t)
		},
		TLSClientConfig:        &tls.Config{RootCAs: p.trust.roots()},
		ForceAttemptHTTP2:      w.http2,
		TLSHandshakeTimeout:    p.bounds.handshake,
		IdleConnTimeout:        p.bounds.keepAlive,
		MaxIdleConns:           128,
		MaxIdleConnsPerHost:    32,
		MaxResponseHeaderBytes: int64(p.bounds.headerBytes),
		DisableCompression:     true,
	}
	if !w.chained {
		return transport
	}
	transport.Proxy = func(r *http.Request) (*url.URL, error) {
		via, err := p.company.choose(r.URL)
		if via == nil && err == nil {
			err = errors.New("no company proxy leads there") // never an unchecked direct dial
		}
		return via, err
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, p.bounds.handshake)
		defer cancel()
		return p.dial(ctx, network, address)
	}
	return transport
}
