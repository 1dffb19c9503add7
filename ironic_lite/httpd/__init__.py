"""Between the HTTP server and an application: no client can hold a worker, or memory, by being slow.

A request goes through `gateway`. Its body is gathered by `uploads` before it gets one of the `workers`, and
`replies` sees to it that its client reads the answer.
"""
