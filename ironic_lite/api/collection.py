"""List, show, create, patch and delete for any resource, derived from its field table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import Any, ClassVar, Generic, TypeVar

import orjson
import pecan

from ironic_lite import errors, identifiers, notifications
from ironic_lite.access import policy
from ironic_lite.api import app, bodies, large_edits, paging, patching, values
from ironic_lite.api.fields import Field, Write
from ironic_lite.api.rendering import Row, View, encode_in_batches
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route, parse_params
from ironic_lite.caching import cached_property
from ironic_lite.db.columns import Json
from ironic_lite.objects import Record
from ironic_lite.objects.nodes import when_unlocked

FIELDS_PARAM = {"fields": Param(values.comma_separated(values.TEXT), since=8)}

R = TypeVar("R", bound=Record)


class Collection(Generic[R]):
    """A subclass declares its table of fields, and overrides the hooks for rules of its own."""

    record: type[R]
    path: ClassVar[str]  # "/nodes"
    key: ClassVar[str]  # the key of the list in a reply
    rule: ClassVar[str]  # "node", for the rules node:get, node:create...
    list_all_rule: ClassVar[str] = "list_all"
    fields: ClassVar[Sequence[Field]]
    since: ClassVar[int] = 1
    names_since: ClassVar[int | None] = None  # from this version a path may have a name in place of the UUID
    links: ClassVar[Mapping[str, int]] = {}  # each sub-resource, and its first version
    filters: ClassVar[Mapping[str, Param]] = {}  # list filters that are no fields; see `conditions`
    create_keys: ClassVar[Mapping[str, Param]] = {}  # keys of a create's body that are no fields
    update_query: ClassVar[Mapping[str, Param]] = {}
    target_columns: ClassVar[tuple[str, ...]] = ()  # what `target` reads
    # A patch is applied inside its transaction only if it and the fields that it touches have less JSON than this.
    quick_patch_bytes: ClassVar[int] = 16 * 1024

    # Hooks

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """What policy rules may see of a record."""
        return {}

    def owned_by(self, project: str) -> Any:
        """The SQL condition for what a project may see, or None if projects see none of it."""
        return None

    def conditions(self, request: Request) -> list[Any]:
        """SQL conditions for the list's query."""
        table = self.record.table
        return [table.c[name] == value for name, value in request.query.items() if name in self._field_filters]

    def before_create(self, request: Request, record: R) -> None:
        """Authorise and complete a new record. No transaction is open yet."""
        request.authorize(f"{self.rule}:create", self.target(record.values()))

    def check_values(self, given: Mapping[str, Any]) -> None:
        """Refuse the new values of a create or a patch, without the database. Slow checks belong here."""

    def check(self, request: Request, record: R, changed: set[str]) -> None:
        """Refuse or complete a create (`record.is_new`) or an update, inside its transaction, which may run twice."""

    def before_delete(self, request: Request, record: R) -> None:
        """Refuse a delete, or remove what goes with it, inside its transaction."""

    def locked(self, record: R) -> R:
        """The current row, for an update or a delete. Whoever also locks its node must lock that first."""
        return self.record.get(uuid=record.uuid, lock=True)

    # Reading

    @cached_property
    def by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    @cached_property
    def _field_filters(self) -> dict[str, Param]:
        filtered = [field for field in self.fields if field.filter_since]
        return {field.name: Param(field.kind, max(field.since, field.filter_since or 1)) for field in filtered}

    @cached_property
    def list_query(self) -> dict[str, Param]:
        detail = {"detail": Param(values.BOOLEAN, since=43 if self.since < 23 else 1)}
        return {**paging.PARAMS, **FIELDS_PARAM, **detail, **self._field_filters, **self.filters}

    @cached_property
    def _has_owners(self) -> bool:
        return self.owned_by("") is not None

    def scope(self, request: Request) -> list[Any]:
        """Tenant scope, as SQL. Every read of the collection goes through this."""
        if not policy.applies() or not self._has_owners or request.may(f"{self.rule}:list_all"):
            return []
        if not request.caller.project_id:
            raise errors.Forbidden(f"The policy rule baremetal:{self.rule}:list_all does not allow this.")
        return [self.owned_by(request.caller.project_id)]

    def load(self, request: Request, identifier: str, rule: str | None = None) -> R:
        """The record that a path or a reference names. One outside the caller's scope does not exist."""
        scope = self.scope(request)
        if rule and policy.applies() and not self._has_owners:
            # Authorise first. Otherwise the choice between 404 and 403 would show which names exist.
            request.authorize(rule)
        key: dict[str, Any]
        if uuid := identifiers.uuid_or_none(identifier):
            key = {"uuid": uuid}
        elif self.names_since is not None and request.version >= self.names_since:
            key = {"name": identifier}
        elif self.names_since is None:
            raise errors.Invalid(
                f"{self.record.a_noun.capitalize()} is named by its UUID, and {identifier[:80]} is none."
            )
        else:
            raise errors.NotFound(
                f"There is no {self.record.noun} {identifier[:80]}. Names need API version 1.{self.names_since}."
            )
        try:
            record = self.record.get(*scope, **key)
        except errors.NotFound:
            request.is_out_of_scope = bool(scope and self.record.find(**key))
            raise
        if rule:
            self.authorize(request, rule, record)
        return record

    def authorize(self, request: Request, rule: str, record: R) -> None:
        if policy.applies():
            request.authorize(rule, self.target(record.values()))

    def load_reference(self, request: Request, identifier: str, rule: str | None = None) -> R:
        """As `load`, but for a record that a body names. If it does not exist, the answer is 400 instead of 404."""
        try:
            return self.load(request, identifier, rule)
        except errors.NotFound as error:
            raise errors.Invalid(str(error)) from None

    def _field(self, request: Request, name: str) -> Field:
        if name not in self.by_name:
            raise errors.Invalid(f'{self.record.a_noun.capitalize()} has no field "{name[:80]}".')
        request.require(self.by_name[name].since, f'The field "{name}"')
        return self.by_name[name]

    def view(self, request: Request, *, detail: bool) -> View:
        if "fields" in request.query:
            names = [
                name for name in dict.fromkeys(request.query["fields"]) if name != "links" and name not in self.links
            ]
            return View(self, request, tuple(self._field(request, name).name for name in names), detail=False)
        return View(self, request, _visible(self, request.version, detail), detail=detail)

    def index(self, request: Request, *conditions: Any, detail: bool = False) -> dict[str, Any]:
        scope = self.scope(request)
        request.authorize(f"{self.rule}:{'list' if scope else self.list_all_rule}")
        detail = detail or request.query.get("detail", False)
        if detail and "fields" in request.query:
            raise errors.Invalid("A list has either detail or chosen fields, not both.")
        self._check_sort_key(request)
        view = self.view(request, detail=detail)
        rows, following = paging.fetch_lazily(
            request, self.record.table, view.columns, [*conditions, *self.conditions(request)], scope
        )
        return {self.key: self.listed(view.of_rows(rows))} | ({"next": following} if following else {})

    def listed(self, items: Iterable[Row]) -> list[Any]:
        """What the reply has under `key`."""
        return encode_in_batches(items)

    def _check_sort_key(self, request: Request) -> None:
        key, table = request.query.get("sort_key", "id"), self.record.table
        if key == "id":
            return
        field = self._field(request, key)
        if key not in table.c or isinstance(table.c[key].type, Json):
            raise errors.Invalid(f'A list cannot be sorted by "{key}".')
        if field.read_rule:
            # The order and the cursor would give the values away.
            request.authorize(field.read_rule)

    def index_in_detail(self, request: Request, *conditions: Any) -> dict[str, Any]:
        return self.index(request, *conditions, detail=True)

    def show(self, request: Request, record: R) -> dict[str, Any]:
        request.tagged = record
        return self.view(request, detail=True).of_values(record.values())

    # Writing

    def _writable(self, request: Request, name: str, write: Write) -> Field:
        field = self._field(request, name)
        if not field.write & write:
            when = "" if not field.write else " when it is created" if write is Write.CREATE else " once it exists"
            raise errors.Invalid(f'The field "{name}" of {self.record.a_noun} cannot be set{when}.')
        return field

    def _parse(self, field: Field, value: Any) -> Any:
        if value is None:
            if field.required:
                raise errors.Invalid(f'The field "{field.name}" of {self.record.a_noun} is required.')
            return self.record.empty_value(field.name)
        if isinstance(value, dict | list):
            # Patches could otherwise grow a field past the limits of one body.
            encoded = orjson.dumps(value)
            bodies.check_depth(encoded, f'The field "{field.name}"')
            if len(encoded) > bodies.MIB:
                raise errors.TooLarge(f'The field "{field.name}" would be over the limit of 1 MiB.')
        return field.kind.parse(value, field.name)

    def create(self, request: Request) -> pecan.Response:
        given = {field.name: None for field in self.fields if field.required} | request.payload
        others = [(name, given.pop(name)) for name in self.create_keys if name in given]
        request.payload |= parse_params(request, self.create_keys, others, "key")
        parsed = {
            name: self._parse(self._writable(request, name, Write.CREATE), value)
            for name, value in given.items()
            if value is not None or name not in self.by_name or self.by_name[name].required
        }
        record = self.record.new(**parsed)
        self.before_create(request, record)
        self.check_values(parsed)
        as_requested = record.snapshot()

        def store(start: notifications.Start) -> None:
            # An earlier run of this transaction may have completed the record from rows that have changed since.
            record.restore(as_requested)
            self.check(request, record, set(parsed))
            start(record)
            record.create()

        when_unlocked(record.uuid, lambda: notifications.report_change("create", store, about=record))
        response = app.json_response(self.show(request, record), 201)
        response.headerlist.append(("Location", f"{request.base}/v1{self.path}/{record.uuid}"))
        return response

    def update(self, request: Request, record: R) -> dict[str, Any]:
        operations = patching.parse(request.payload)
        fields = {operation.field: self._writable(request, operation.field, Write.PATCH) for operation in operations}
        rules = {field.write_rule or f"{self.rule}:update" for field in fields.values()} or {f"{self.rule}:update"}

        def new_values(before: dict[str, Any]) -> dict[str, Any]:
            after = patching.apply(operations, before)
            parsed = {name: self._parse(fields[name], value) for name, value in after.items()}
            self.check_values(parsed)
            return parsed

        prepared = large_edits.PreparedPatch(new_values, self.quick_patch_bytes - len(orjson.dumps(request.payload)))

        def patch(current: R) -> None:
            for rule in rules:
                self.authorize(request, rule, current)
            current.update(prepared({name: getattr(current, name) for name in fields}))

        return self.show(request, self.apply_patch(request, record, patch, set(fields)))

    def apply_patch(self, request: Request, record: R, patch: Callable[[R], None], touched: set[str]) -> R:
        """A hook around `edit`, for work that must not happen inside its transaction."""
        return self.edit(request, record, patch)

    def edit(self, request: Request, record: R, change: Callable[[R], None], action: str = "update") -> R:
        """Apply `change` to the current row, inside the transaction that stores and reports it."""
        return when_unlocked(record.uuid, lambda: self.edit_once(request, record, change, action))

    def edit_once(self, request: Request, record: R, change: Callable[[R], None], action: str = "update") -> R:
        def store(start: notifications.Start) -> R:
            current = self.locked(record)
            change(current)
            self.check(request, current, set(current.changes()))
            start(current)
            current.save()
            return current

        encoded = [orjson.dumps(request.payload), *record.snapshot().values()]
        is_large = sum(len(part) for part in encoded if isinstance(part, bytes)) >= self.quick_patch_bytes
        with large_edits.one_at_a_time(record.uuid) if is_large else nullcontext():
            return notifications.report_change(action, store, about=record)

    def delete(self, request: Request, record: R) -> None:
        def remove(start: notifications.Start) -> None:
            current = self.locked(record)
            try:
                self.before_delete(request, current)
            except errors.Error as error:
                # A refusal is reported as a failed delete. A locked node is not: the request waits for it.
                if not isinstance(error, errors.NodeLocked):
                    start(current)
                raise
            start(current)
            current.delete()

        when_unlocked(record.uuid, lambda: notifications.report_change("delete", remove, about=record))

    # Routes

    def item(
        self,
        method: str,
        suffix: str,
        handler: Callable[..., Any],
        rule: str | None,
        status: int = 200,
        **details: Any,
    ) -> Route:
        """A route below one record, whose handler gets that record."""
        path = f"{self.path}/{{{self.record.noun.replace(' ', '_')}}}{suffix}"
        details.setdefault("since", self.since)
        return Route(method, path, handler, rule, status, of=self, **details)

    def routes(
        self, *, detail_path: bool = True, too_old_to_write: type[errors.Error] = errors.NotFound
    ) -> list[Route]:
        write: dict[str, Any] = {"since": self.since, "too_old": too_old_to_write}
        listing: dict[str, Any] = {"since": self.since, "query": self.list_query}
        return [
            Route("GET", self.path, self.index, None, **listing),
            *([Route("GET", f"{self.path}/detail", self.index_in_detail, None, **listing)] if detail_path else []),
            Route("POST", self.path, self.create, None, 201, of=self, body=values.OBJECT, **write),
            self.item("GET", "", self.show, f"{self.rule}:get", query=FIELDS_PARAM),
            self.item("PATCH", "", self.update, None, body=patching.BODY, query=self.update_query, **write),
            self.item("DELETE", "", self.delete, f"{self.rule}:delete", 204, **write),
        ]


@lru_cache(maxsize=1024)
def _visible(collection: Collection[Any], version: int, detail: bool) -> tuple[str, ...]:
    return tuple(field.name for field in collection.fields if field.since <= version and (detail or field.brief))
