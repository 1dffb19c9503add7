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
    ],
    "api": [
        cfg.IPOpt("host_ip", default="127.0.0.1", help="Address that the API listens on."),
        cfg.PortOpt("port", default=6385, help="Port that the API listens on."),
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
}
