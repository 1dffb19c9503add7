from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.StrOpt(
            "auth_strategy",
            choices=["noauth", "http_basic", "keystone"],
            help="How API callers prove who they are. While unset, nobody is asked, "
            "and the API listens on loopback only.",
        ),
        cfg.StrOpt(
            "http_basic_auth_user_file",
            default="/etc/ironic-lite/htpasswd",
            help="Users for http_basic: one name:hash a line, with bcrypt hashes, as `htpasswd -B` writes.",
        ),
        cfg.BoolOpt(
            "rbac_service_role_elevated_access",
            default=False,
            help="Let the service role in rbac_service_project_name work on every project's nodes.",
        ),
        cfg.StrOpt("rbac_service_project_name", default="service", help="The project of other services' users."),
        cfg.StrOpt("default_resource_class", max_length=80, help="Resource class of a new node that names none."),
        cfg.StrOpt(
            "default_conductor_group",
            default="",
            regex=r"^[\w.-]{0,255}$",
            help="Conductor group of a new node that names none.",
        ),
    ],
    "api": [
        cfg.IPOpt(
            "host_ip",
            default="127.0.0.1",
            help="Address that the API listens on. With ::, it listens on every IPv6 and IPv4 address. "
            "While unset, it listens on every address if callers log in, there is no proxy, and "
            "[service_catalog] endpoint_override names this port beyond loopback.",
        ),
        cfg.PortOpt("port", default=6385, help="Port that the API listens on."),
        cfg.StrOpt("unix_socket", help="Path of a socket on which the API listens, in place of host_ip and port."),
        cfg.StrOpt(
            "unix_socket_mode",
            regex=r"^(0o?)?[0-7]{3}$|^$",
            help="Permissions of unix_socket, in octal, such as 0660. While unset, the umask decides.",
        ),
        cfg.URIOpt("public_endpoint", help="Base of the links in replies, for an API behind a proxy."),
        cfg.IntOpt("max_limit", default=1000, min=1, help="Most items in one page of a list."),
        cfg.IntOpt(
            "client_timeout",
            default=30,
            min=1,
            max=3600,
            help="Seconds that a client of the API or of the provisioning listener has to send a request's headers, "
            "and that it may fall behind a rate of 16 KiB a second while it sends a body or reads a reply.",
        ),
        cfg.BoolOpt("enable_ssl_api", default=False, help="Serve the API over TLS."),
        cfg.StrOpt("cert_file", help="The API's certificate chain, in PEM."),
        cfg.StrOpt("key_file", help="The API's private key, in PEM."),
        cfg.StrOpt(
            "server_tls_minimum_version",
            deprecated_name="tls_minimum_version",
            default="1.2",
            choices=["1.2", "1.3"],
            help="The oldest TLS version that the API accepts.",
        ),
        cfg.BoolOpt(
            "enable_ramdisk_endpoints",
            default=True,
            help="Answer agents' lookups, heartbeats and inspection reports on the API's own address. "
            "A conductor's provisioning listener always answers them.",
        ),
        cfg.BoolOpt(
            "restrict_lookup",
            default=True,
            help="Answer an agent's lookup only while its node is expected to run one.",
        ),
        cfg.IntOpt(
            "ramdisk_heartbeat_timeout",
            default=300,
            min=1,
            help="Longest gap between heartbeats that agents are told to keep, in seconds.",
        ),
    ],
    "ssl": [
        cfg.StrOpt("cert_file", help="The API's certificate chain, if [api] names neither a certificate nor a key."),
        cfg.StrOpt("key_file", help="The API's private key, if [api] names neither a certificate nor a key."),
    ],
    "oslo_middleware": [
        cfg.BoolOpt(
            "enable_proxy_headers_parsing",
            default=False,
            help="Take the caller's address and the base of links from the Forwarded or X-Forwarded-* headers. "
            "Set it only if every request comes through a proxy that writes them.",
        ),
    ],
    "cors": [
        cfg.ListOpt(
            "allowed_origin",
            default=[],
            help="Sites whose pages may call the API, each as https://HOST or https://HOST:PORT; * allows every site.",
        ),
        cfg.BoolOpt("allow_credentials", default=True, help="Let those pages send the browser's stored login."),
        cfg.ListOpt(
            "allow_methods",
            default=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
            help="Methods that those pages may use.",
        ),
        cfg.ListOpt("allow_headers", default=[], help="Headers that they may send, besides the API's own."),
        cfg.ListOpt("expose_headers", default=[], help="Headers that they may read, besides the API's own."),
        cfg.IntOpt("max_age", default=3600, min=0, help="Seconds for which a browser may remember what is allowed."),
    ],
}
