"""Deploying a bootable container, which the agent pulls from its registry and has install itself."""

import base64
from contextlib import suppress

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads, node_images
from ironic_lite.drivers.agent import configdrive, steps
from ironic_lite.drivers.agent.deploy import CustomAgentDeploy
from ironic_lite.drivers.steps import Outcome, Waiting, step
from ironic_lite.drivers.task import Task
from ironic_lite.images import logins, reference
from ironic_lite.images.origin import Unreachable
from ironic_lite.objects import Node
from ironic_lite.workers import waiting_for_hardware

_INSTALL = "execute_bootc_install"
_CHECKSUM_KEYS = ("image_checksum", "image_os_hash_value")


def _source(node: Node) -> images.Source:
    return downloads.instance_source(node, "image_source")


def _is_container(source: images.Source) -> bool:
    from ironic_lite.images import oci

    return oci.is_container(source, CONF.webserver_connection_timeout)


class BootcDeploy(CustomAgentDeploy):
    def suits(self, node: Node, *, may_ask_origin: bool) -> bool:
        # Whatever is wrong with the image, the interface that is chosen instead will report it.
        with suppress(errors.Error):
            return may_ask_origin and _source(node).is_oci and _is_container(_source(node))
        return False

    def validate(self, task: Task) -> None:
        node = task.node
        reference.parse(_source(node).href)
        if given := [key for key in _CHECKSUM_KEYS if node.instance_info.get(key)]:
            raise errors.Invalid(
                f"A container has no checksum. Remove instance_info/{given[0]} of node {node.label}, "
                "and name the container by its digest."
            )
        if not isinstance(node.instance_info.get("bootc_authorized_keys"), str | None):
            raise errors.Invalid(f"instance_info/bootc_authorized_keys of node {node.label} must be text.")
        # The agent would take the text "false" as true.
        if not isinstance(node.instance_info.get("bootc_tpm2_luks"), bool | None):
            raise errors.Invalid(f"instance_info/bootc_tpm2_luks of node {node.label} must be true or false, unquoted.")
        super().validate(task)

    def prepare(self, task: Task) -> Outcome:
        source = _source(task.node)
        try:
            with waiting_for_hardware():
                if not _is_container(source):
                    raise errors.ImageError("It is a file, and not a container. Use the deploy interface direct.")
        except Unreachable as error:
            # Only the server must be able to reach the registry.
            task.node.note("provisioning", f"The container {source} was not checked beforehand. {error}", "WARNING")
        except errors.ImageError as error:
            raise errors.ImageError(f"Image {source}: {error}") from None
        return super().prepare(task)

    @step(deploy=80, needs_ramdisk=True, abortable=True, repeatable=True, destroys_data=True)
    def execute_bootc_install(self, task: Task) -> Outcome:
        """Install the container and the config drive on the root disk."""
        if not steps.offered(task, _INSTALL):
            raise errors.StepFailed(f"The agent (version {task.node.agent.version or 'unknown'}) cannot run bootc.")
        source = _source(task.node)
        # The container runs as root in the ramdisk, where it can read the login. So a lessee's gets only its own.
        may_log_in = source.pull_secret or not node_images.is_leased(task.node)
        login = logins.for_registry(reference.parse(source.href), source.pull_secret) if may_log_in else None
        arguments = {
            "image_source": source.href,
            "configdrive": configdrive.for_agent(task.node),
            # The agent decodes this once, and writes the result to podman's auth.json.
            "oci_pull_secret": base64.b64encode(login.encoded.encode()).decode() if login else None,
        }
        result = steps.execute(task, {"interface": "deploy", "step": _INSTALL, "args": arguments}, repeatable=True)
        return result if isinstance(result, Waiting) else None
