"""Every flow, by name."""

from ironic_lite.conductor.runs import operations, provisioning
from ironic_lite.conductor.runs.flow import Flow

FLOWS: dict[str, Flow] = {
    flow.name: flow
    for flow in (
        provisioning.VERIFY,
        provisioning.ADOPT,
        provisioning.INSPECT,
        provisioning.CLEAN,
        provisioning.DEPLOY,
        provisioning.UNDEPLOY,
        provisioning.SERVICE,
        provisioning.RESCUE,
        provisioning.UNRESCUE,
        operations.POWER,
        operations.PASSTHRU,
        operations.ATTACH_MEDIA,
    )
}
