import jsonschema

from ironic_lite.api.routes import ROUTES


def fits(document, content, value):
    schema = content["content"]["application/json"]["schema"] | {"components": document["components"]}
    return jsonschema.Draft202012Validator(schema).is_valid(value)


def test_the_document_has_every_route_at_any_version(api):
    document = api.at("1.1").get("/openapi.json")
    names = {operation["operationId"] for item in document["paths"].values() for operation in item.values()}
    assert len(names) == len(ROUTES)
    assert document["paths"]["/v1/allocations/{allocation}"]["patch"]["x-since"] == "1.57"


def test_real_requests_and_replies_fit_their_schemas(api):
    document = api.get("/openapi.json")
    create, body = document["paths"]["/v1/nodes"]["post"], {"driver": "fake-hardware", "name": None, "owner": "openapi"}
    assert fits(document, create["requestBody"], body)
    assert not fits(document, create["requestBody"], {"name": "no-driver"})
    assert not fits(document, create["requestBody"], body | {"power_state": "power on"})
    node = api.post("/nodes", body)
    assert fits(document, create["responses"]["201"], node)
    assert node.keys() == document["components"]["schemas"]["Node"]["properties"].keys()
    listed = document["paths"]["/v1/nodes/detail"]["get"]["responses"]["200"]
    assert fits(document, listed, api.get("/nodes/detail", owner="openapi", limit=1))
    assert not fits(document, listed, {"nodes": [{"extra": 5}]})
