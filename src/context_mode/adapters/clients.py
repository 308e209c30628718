"""What the wrappers of the providers' SDK clients share."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter

from context_mode.adapters.adapter import Adapter
from context_mode.formats import ProviderCodec

Client = TypeVar("Client")
Arguments = dict[str, Any]


class ClientWrapper(Adapter):
    """An adapter that makes copies of a client, and fits the requests they send."""

    def _managed_copy(self, client: Client, subclass: Callable[[Any], Any]) -> Client:
        """Return a copy of a client, of the class that `subclass` makes from its own.

        It takes a class, since `with_options` makes its own copy from that.
        """
        original: Any = client
        # If it was wrapped before, we take over.
        base = getattr(original, "_unmanaged_class", type(original))
        managed_class = subclass(base)
        managed_class._unmanaged_class = base
        managed_class.context_mode = self
        template = original.copy()
        template.__class__ = managed_class
        # Some clients bind their methods as they are made, so make another.
        managed: Client = template.copy()
        return managed

    def _fit_arguments(
        self, codec: ProviderCodec, arguments: Arguments, type_field: str = ""
    ) -> Arguments:
        """Return the arguments of an SDK's request, with the history fitted.

        `type_field` names the argument that may hold the type of a structured reply.
        """
        arguments = _with_lists(arguments)
        extra = arguments.get("extra_body") or {}
        # The SDKs' marks for "not given" are false too.
        body = {name: value for name, value in {**arguments, **extra}.items() if value}
        if codec.history_field not in body:
            return arguments  # if one is needed, the SDK or the server says so

        reply_schemas = []
        if type_field in body and not isinstance(body[type_field], Mapping):
            reply_schemas.append(TypeAdapter(body.pop(type_field)).json_schema())
        fields = codec.read_request(body)
        if fields is None:
            return arguments  # the server holds the history
        fields = fields._replace(tools=[*fields.tools, *reply_schemas])

        messages, prompt = self._fit(codec, fields)
        fitted = codec.write_request(body, messages, prompt.system)
        changed = [name for name in fitted if fitted[name] is not body.get(name)]
        arguments |= {name: fitted[name] for name in changed}
        if extra:  # what it holds would win over the fitted fields
            others = {name: extra[name] for name in extra if name not in changed}
            arguments["extra_body"] = others
        return arguments


def _with_lists(arguments: Arguments) -> Arguments:
    """Return a copy with lists in place of iterators, which counting would use up."""
    copy = arguments.copy()
    for name, value in arguments.items():
        if isinstance(value, Iterator):
            copy[name] = list(value)
    return copy
