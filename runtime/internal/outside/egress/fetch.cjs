// paddock loads this into Node where it cannot divert connections. Before Node 22.21, fetch
// ignores HTTPS_PROXY. Nothing here runs until the first fetch.
'use strict';

const plainFetch = globalThis.fetch;
if (plainFetch && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  let agent;
  globalThis.fetch = function fetch(resource, options) {
    // Asking for Headers loads Node's own copy of undici, which leaves its dispatcher here.
    const current = globalThis.Headers && globalThis[Symbol.for('undici.globalDispatcher.1')];
    if (current?.constructor.name !== 'Agent' || options?.dispatcher) {
      return plainFetch(resource, options); // the program has made its own choice
    }
    agent ??= new current.constructor({ connect });
    return plainFetch(resource, { ...options, dispatcher: agent });
  };
}

function connect({ protocol, hostname, port }, done) {
  const net = require('node:net');
  const secure = protocol === 'https:';
  const host = hostname.replace(/^\[|\]$/g, '');
  port = Number(port) || (secure ? 443 : 80);
  let finish = (error, socket) => {
    finish = () => {};
    done(error, socket);
  };
  const failed = (error) => finish(error, null);
  const opened = (socket) => {
    if (!secure) {
      return finish(null, socket);
    }
    const servername = net.isIP(host) ? undefined : host;
    const tls = require('node:tls').connect({ socket, host, servername, ALPNProtocols: ['http/1.1'] }, () => finish(null, tls));
    tls.on('error', failed);
  };

  const proxy = process.env[secure ? 'HTTPS_PROXY' : 'HTTP_PROXY'];
  if (!proxy || ['localhost', '127.0.0.1', '::1'].includes(host)) {
    const socket = net.connect({ host, port }, () => opened(socket)).on('error', failed);
    return;
  }
  const path = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  require('node:http').request(proxy, { method: 'CONNECT', path, agent: false })
    .on('connect', (response, socket) => {
      if (response.statusCode === 200) {
        return opened(socket);
      }
      socket.destroy();
      failed(new Error(response.statusMessage));
    })
    .on('error', failed)
    .end();
}
