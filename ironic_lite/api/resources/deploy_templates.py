"""Deploy templates: steps that a trait adds to a deployment."""

from collections import Counter

from ironic_lite import errors
from ironic_lite.api import step_lists, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.objects.step_lists import DeployTemplate


class DeployTemplates(Collection[DeployTemplate]):
    record = DeployTemplate
    path = "/deploy_templates"
    key = "deploy_templates"
    rule = "deploy_template"
    list_all_rule = "get"
    since = 55
    names_since = 55
    fields = (
        *IDENTITY,
        Field("name", values.TRAIT, write=Write.ALWAYS, required=True, brief=True),
        Field("steps", step_lists.kind(order_by="priority"), write=Write.ALWAYS, required=True, secret=True),
        Field("extra", values.OBJECT, write=Write.ALWAYS),
    )

    def check(self, request: Request, record: DeployTemplate, changed: set[str]) -> None:
        # A new name brings the steps to other nodes.
        if changed & {"steps", "name"}:
            step_lists.authorize(request, None, record.steps)
        [(title, count)] = Counter(f"{step['interface']}.{step['step']}" for step in record.steps).most_common(1)
        if count > 1:
            raise errors.Invalid(f"A deploy template can have the step {title} only once.")


ROUTES = DeployTemplates().routes(detail_path=False, too_old_to_write=errors.MethodNotAllowed)
