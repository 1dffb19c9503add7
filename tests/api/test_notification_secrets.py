"""Sixteen planted secrets, looked for in notifications, replies and the debug log."""

import json

from tests.service import Service, eventually


def planted(number):
    return f"s3cr3t{number:02}x"


def test_no_planted_secret_leaves_the_service(tmp_path):
    options = {"DEFAULT": {"notification_level": "info"}, "oslo_messaging_notifications": {"driver": "log"}}
    with Service(tmp_path, **options) as service:
        api, replies = service.api, []
        api.session.hooks["response"].append(lambda response, **_: replies.append(response.text))
        node = api.create_node(
            driver_info={
                "ipmi_password": planted(1),
                "redfish_password": planted(2),
                "snmp_priv_key": planted(3),
                "snmp_community": planted(4),
                "ipmi_hex_kg_key": planted(5),
                "deploy_ramdisk": f"http://me:{planted(6)}@127.0.0.1:9/ramdisk",
                "accounts": [{"password": planted(7)}],
            },
            instance_info={
                "image_source": f"http://me:{planted(8)}@127.0.0.1:9/image",
                "image_url": f"http://127.0.0.1:9/{planted(9)}",
                "image_pull_secret": planted(10),
            },
            extra={"password": planted(11)},
            properties={"password": planted(12)},
        )
        node.go("manage", "manageable")
        settings = [{"name": "AdminPassword", "value": planted(13)}]
        step = {"interface": "bios", "step": "apply_configuration", "args": {"settings": settings}}
        node.go("clean", "manageable", clean_steps=[step])
        unknown = {"interface": "deploy", "step": "unknown", "args": {"password": planted(14)}}
        for rejected in (step | {"args": unknown["args"]}, unknown):
            node.refuses(400, "clean", clean_steps=[rejected])
        node.go("provide", "available")
        node.go("active", "active", configdrive={"user_data": planted(15)})
        node.go("rescue", "rescue", rescue_password=planted(16))
        api.get("/nodes/detail")
        node.history()
        shown = "".join(replies)
        events = api.get("/notifications")["notifications"]
        eventually(lambda: events[-1]["message_id"] in service.log)

    def found(text):
        return {number for number in range(1, 17) if planted(number) in text}

    assert events[1]["payload"]["ironic_object.data"]["extra"] == {"password": "******"}
    assert found(json.dumps(events)) == set()
    assert found(service.log) == set()
    # extra and properties are the user's own data, which the API returns as it was given.
    assert found(shown) - {11, 12} == set()
