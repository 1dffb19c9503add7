from oslo_config import cfg

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.StrOpt(
            "secret_key_file",
            help="File of Fernet keys, one a line, newest first. With it, BMC passwords, config drives and other "
            "secrets are stored encrypted: the first key encrypts, and any of them decrypts. Edits apply without a "
            "restart. `ironic-lite secrets rotate` makes the file.",
        ),
    ],
}
