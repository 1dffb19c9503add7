"""Options for image sources and the cache. keystoneauth's options join [glance] on first use."""

from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.StrOpt(
            "webserver_verify_ca",
            default="True",
            help="How to check an image server's certificate: True, False, or the path of a CA bundle.",
        ),
        cfg.IntOpt(
            "webserver_connection_timeout",
            default=60,
            min=1,
            help="Seconds that an image server may stay silent during a download.",
        ),
        cfg.IntOpt(
            "webserver_verify_timeout",
            default=5,
            min=1,
            help="Seconds to wait when asking whether an image exists or has changed.",
        ),
    ],
    "conductor": [
        cfg.ListOpt(
            "file_url_allowed_paths",
            default=["$state_path/images", "/var/lib/ironic-lite/images"],
            help="Directories that file:// images may come from. Whoever can deploy can read them.",
        ),
        cfg.ListOpt(
            "permitted_image_formats",
            default=["raw", "gpt", "qcow2", "iso"],
            help="Formats that a disk image may have, judged by its content.",
        ),
        cfg.BoolOpt(
            "disable_deep_image_inspection",
            default=False,
            help="Deploy a disk image whatever its format, and without the safety checks, here and in the agent. "
            "A crafted image can then read the ramdisk's files, so set it only if you trust every image.",
        ),
    ],
    "deploy": [
        cfg.StrOpt(
            "image_server_auth_strategy",
            default="noauth",
            choices=["noauth", "http_basic"],
            help="With http_basic, image servers and registries are shown image_server_user and its password.",
        ),
        cfg.StrOpt("image_server_user", help="The user for image_server_auth_strategy = http_basic."),
        cfg.StrOpt("image_server_password", secret=True, help="The password of image_server_user."),
        cfg.ListOpt(
            "image_server_auth_hosts",
            default=[],
            help="The only hosts that are shown that login. An entry that starts with a dot covers a domain.",
        ),
        cfg.BoolOpt(
            "image_server_auth_permit_unknown_hosts",
            default=True,
            help="While image_server_auth_hosts is empty, show the login to every host that an image is on. "
            "Whoever may deploy can then learn it.",
        ),
    ],
    "oci": [
        cfg.StrOpt(
            "authentication_config",
            help="File with logins for registries, in the JSON that podman login and docker login write. "
            "A node's image_pull_secret takes its place.",
        ),
        cfg.StrOpt(
            "verify_ca",
            help="How to check a registry's certificate: True, False, or the path of a CA bundle. "
            "While unset, as webserver_verify_ca says.",
        ),
        cfg.BoolOpt(
            "permit_fallback_to_http_transport",
            default=False,
            help="Use plain HTTP, also for the login, with a registry that does not speak TLS.",
        ),
    ],
    "image_cache": [
        cfg.StrOpt("directory", default="$state_path/cache", help="Where this conductor keeps images."),
        cfg.IntOpt(
            "max_size_mib",
            default=20480,
            min=0,
            help="Size above which the least recently used images are evicted. Images in use stay.",
        ),
        cfg.IntOpt(
            "max_age",
            default=7 * 24 * 3600,
            min=1,
            help="Seconds that an image is kept after it was last asked for.",
        ),
        cfg.IntOpt("max_image_size_mib", default=65536, min=1, help="Size of the largest image accepted."),
        cfg.IntOpt(
            "rate_limit_kib",
            default=0,
            min=0,
            help="KiB a second that this conductor's downloads may take together; 0 for no limit.",
        ),
        cfg.IntOpt("parallel_downloads", default=4, min=1, help="Images downloaded at once; others queue."),
        cfg.IntOpt(
            "download_retries",
            default=10,
            min=0,
            help="Attempts in a row that may bring nothing new before a broken download fails.",
        ),
        cfg.IntOpt("download_timeout", default=24 * 3600, min=1, help="Seconds that one download may take."),
        cfg.FloatOpt(
            "recheck_interval",
            default=5,
            min=0,
            help="Seconds for which a result, good or bad, is reused before the origin is asked again.",
        ),
        cfg.IntOpt(
            "url_lifetime",
            default=4 * 3600,
            min=1,
            help="Seconds for which a node can download an image from the URL that it was given.",
        ),
        cfg.IntOpt(
            "precache_concurrency",
            default=1,
            min=1,
            help="Conductors that download at once for one pre-caching request.",
        ),
        cfg.StrOpt(
            "credentials_file",
            help="File with a line such as https://user:password@host:port for each image server that "
            "needs a login. Each login is sent to that scheme, host and port alone.",
        ),
    ],
}
