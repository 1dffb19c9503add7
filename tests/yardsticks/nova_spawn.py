"""Nova's driver spawns one instance, and prints its UUID. Arguments: ENDPOINT NODE MAC IMAGE PROJECT."""

import sys
import tempfile

from tests.yardsticks.nova_compute import Compute, image_meta


def main(endpoint, node, mac, image, project):
    with tempfile.TemporaryDirectory() as directory:
        compute = Compute(endpoint, directory)
        instance, vifs = compute.new_instance(node, image, project=project, root_gb=2, mac=mac)
        compute.driver.prepare_for_spawn(instance)
        compute.driver.prepare_networks_before_block_device_mapping(instance, vifs)
        compute.driver.spawn(compute.context, instance, image_meta(image), [], "admin-pw", {}, vifs)
    print(instance.uuid)


if __name__ == "__main__":
    main(*sys.argv[1:])
