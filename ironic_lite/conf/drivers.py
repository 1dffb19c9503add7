"""Which drivers are enabled, and how the fake one behaves."""

from oslo_config import cfg

from ironic_lite.kinds import INTERFACE_KINDS

OPTIONS: dict[str, list[cfg.Opt]] = {
    "DEFAULT": [
        cfg.ListOpt(
            "enabled_hardware_types",
            default=["ipmi", "redfish", "idrac", "fake-hardware", "manual-management"],
            help="Hardware types that this conductor serves.",
        ),
        cfg.ListOpt("enabled_drivers", default=[], help="Classic drivers that this conductor serves."),
        *(
            cfg.ListOpt(
                f"enabled_{kind}_interfaces",
                help=f"The {kind} interfaces that nodes may use. While unset: all that the enabled "
                "hardware types support and that can load.",
            )
            for kind in INTERFACE_KINDS
        ),
        *(
            cfg.StrOpt(
                f"default_{kind}_interface",
                help=f"The {kind} interface of a node that names none. While unset: the first enabled one "
                "in its hardware type's list.",
            )
            for kind in INTERFACE_KINDS
        ),
    ],
    "fake": [
        cfg.FloatOpt(
            f"{kind}_delay",
            default=0,
            min=0,
            help=f"Seconds that each action of the fake {kind} interface takes.",
        )
        for kind in INTERFACE_KINDS
    ],
}
