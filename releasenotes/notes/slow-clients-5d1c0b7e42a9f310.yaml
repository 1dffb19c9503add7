---
upgrade:
  - |
    The API and the provisioning listener time slow clients out. A client may fall behind 16 KiB a second by
    ``[api] client_timeout``, which is 30 seconds, while it sends a body or reads a reply. A request's URL and headers
    may be 128 KiB together.
fixes:
  - |
    Clients that send a body slowly no longer stop the API, and a body that ends early is no longer carried out.
