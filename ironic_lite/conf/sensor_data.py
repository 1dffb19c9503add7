"""Sending sensor readings as notifications."""

from oslo_config import cfg


def _once_in_conductor(name: str) -> list[cfg.DeprecatedOpt]:
    return [cfg.DeprecatedOpt(name, group="conductor")]


OPTIONS: dict[str, list[cfg.Opt]] = {
    "sensor_data": [
        cfg.BoolOpt(
            "send_sensor_data",
            default=False,
            deprecated_opts=_once_in_conductor("send_sensor_data"),
            help="Read the sensors of nodes, and send them to each [oslo_messaging_notifications] driver.",
        ),
        cfg.IntOpt(
            "interval",
            default=600,
            min=1,
            deprecated_opts=_once_in_conductor("send_sensor_data_interval"),
            help="Seconds between two readings of a node.",
        ),
        cfg.IntOpt(
            "workers",
            default=4,
            min=1,
            deprecated_opts=_once_in_conductor("send_sensor_data_workers"),
            help="BMCs that a conductor reads at a time. One that is slow to answer does not count.",
        ),
        cfg.ListOpt(
            "data_types",
            default=["ALL"],
            deprecated_opts=_once_in_conductor("send_sensor_data_types"),
            help="The groups of sensors to send, such as Temperature and Fan, or ALL.",
        ),
        cfg.BoolOpt(
            "enable_for_undeployed_nodes",
            default=False,
            deprecated_opts=_once_in_conductor("send_sensor_data_for_undeployed_nodes"),
            help="Read also the nodes that are not active.",
        ),
        cfg.BoolOpt("enable_for_nodes", default=True, help="Whether the sensors of nodes are sent."),
        cfg.BoolOpt("enable_for_conductor", default=True, help="Whether the conductor's own figures are sent."),
    ],
}
