"""One turn of a conversation that the server keeps."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from context_mode.conversation import sent_snapshots
from context_mode.conversation.conversation import Conversation, Logged
from context_mode.errors import BudgetError, StoreError
from context_mode.formats.chat import text_of
from context_mode.llm import Endpoint, ModelError, Reply
from context_mode.llm.bodies import CHAT_ROUTE, JSON_HEADERS, chat_body
from context_mode.llm.replies import ResponseReader
from context_mode.llm.usage import TurnRecord, Usage
from context_mode.planning.prompt import Prompt
from context_mode.server import records
from context_mode.server.callers import Caller
from context_mode.server.calls import ModelCall, position_of
from context_mode.server.chat_input import ChatInput
from context_mode.server.chat_prompts import PromptBuilder
from context_mode.server.errors import APIError, to_api_error
from context_mode.server.exchange import Failure
from context_mode.server.limits import RequestLimits
from context_mode.server.proxied import refuse_if_proxied
from context_mode.server.schemas import ChatAnswer, ChatRequest
from context_mode.server.sent_prompts import SentPrompt
from context_mode.server.services import Services

logger = logging.getLogger("context_mode")

TextHook = Callable[[str], Awaitable[None]]
UserCheck = Callable[[str | None], None]


class ChatTurn:
    """Stores an input, calls the model, and stores the answer once it is complete."""

    def __init__(
        self,
        services: Services,
        caller: Caller,
        request: ChatRequest,
        check_user: UserCheck,
    ) -> None:
        self._services = services
        self._caller = caller
        self._request = request
        self._check_user = check_user
        self._on_text: TextHook | None = None
        self._input = ChatInput(request)
        self._has_streamed = False
        self._records: list[TurnRecord] = []  # those that the conversation reports
        self._revision: object = None  # of the log, before any prompt was built

    async def run(self, on_text: TextHook | None = None) -> ChatAnswer:
        """Answer. With `on_text` the model streams, and each piece is passed on."""
        self._on_text = on_text
        services = self._services
        conversation = await services.run(self._open)
        # A repeat that arrives while the first is being answered is a retry. That must
        # be seen before it queues, since by its turn the answer will be there.
        waiting_at = await services.run(self._input.index_if_last, conversation)
        async with services.locks.hold(conversation.handle):
            find_earlier = self._input.find_earlier
            earlier = await services.run(find_earlier, conversation, waiting_at)
            if earlier.answer is not None:
                return ChatAnswer(
                    answer=text_of(earlier.answer),
                    conversation_id=conversation.id,
                    message_id=self._input.id,
                    replayed=True,
                    tool_calls=earlier.answer.get("tool_calls") or [],
                )
            try:
                return await self._answer(conversation, earlier.has_input)
            except ModelError as error:
                services.metrics.count_fault(error.kind)
                raise

    def _open(self) -> Conversation:
        services = self._services
        request = self._request
        self._check_user(request.user)
        if handle := services.store.find(request.conversation_id):
            self._check_user(handle.user)  # first, since opening it may write
        elif self._input.is_results:
            services.open_existing(request.conversation_id)  # results start none
        refuse_if_proxied(request.conversation_id)
        conversation = services.open_or_create(
            request.conversation_id, request.user, self._records.append
        )
        self._check_user(conversation.user)
        if conversation.format != "chat":
            message = (
                f"this conversation is in the {conversation.format} format, "
                "and /chat speaks only chat completions"
            )
            raise APIError(409, "other_format", message, "conversation_id")
        return conversation

    async def _answer(self, conversation: Conversation, has_input: bool) -> ChatAnswer:
        services = self._services
        request = self._request
        limits = await services.limits.for_chat(
            self._caller,
            request.reply_tokens,
            conversation=conversation.handle,
            model=request.model,
        )
        builder = PromptBuilder(conversation, services.config, limits, request)
        now = time.time()
        try:
            prompt, log_end = await services.run(
                self._add_input, conversation, builder, now, has_input
            )
        except BudgetError as error:
            is_stored = has_input or self._input.is_results
            with suppress(StoreError):  # the caller needs the refusal more
                await services.run(records.add_refusal, conversation, error, is_stored)
            raise
        try:
            reply = await self._attempt(conversation, prompt, limits)
        except ModelError as error:
            if error.overflow is None:
                raise
            limits.learn_from_overflow(error.overflow, prompt)
            refused = prompt
            with suppress(BudgetError):
                prompt = await services.run(builder.build, now)
            if self._has_streamed or prompt.messages == refused.messages:
                raise
            services.metrics.count_fault("overflow")
            await services.run(builder.store_settings, prompt)
            reply = await self._attempt(conversation, prompt, limits)

        limits.learn_from_usage(reply.usage, prompt)
        counts = services.compaction_counts(conversation.handle)
        record = await services.run(
            self._add_answer, conversation, log_end, prompt, reply, counts
        )
        return ChatAnswer(
            answer=reply.text,
            conversation_id=conversation.id,
            message_id=self._input.id,
            replayed=False,
            finish_reason=reply.finish_reason,
            usage=reply.usage,
            turn=record,
            tool_calls=reply.message.get("tool_calls") or [],
        )

    def _add_input(
        self,
        conversation: Conversation,
        builder: PromptBuilder,
        now: float,
        has_input: bool,
    ) -> tuple[Prompt, list[Logged]]:
        """Store the input unless it is there. Return the prompt and the log's end."""
        given = self._input
        self._revision = conversation.revision
        if has_input:
            prompt = builder.build(now)
            builder.store_settings(prompt)
        elif given.is_results:
            # The tools have run, so their results are stored whatever follows.
            given.check_results(conversation)
            conversation.add_messages(given.messages, now, id=given.id)
            prompt = builder.build(now)
            builder.store_settings(prompt)
        else:
            # The prompt comes first, so that a message which can't fit is not stored.
            prompt = builder.build(now, given.messages[0])
            builder.store_settings(prompt)
            conversation.add_messages(given.messages, now, id=given.id)
        return prompt, conversation.read(-1)

    async def _attempt(
        self, conversation: Conversation, prompt: Prompt, limits: RequestLimits
    ) -> Reply:
        """Call the model, and leave a record if that fails."""
        begun = time.perf_counter()
        try:
            return await self._call_model(prompt, limits.model)
        except ModelError as error:
            latency = time.perf_counter() - begun
            record = TurnRecord.of(
                conversation.id,
                prompt,
                "",
                Usage(),
                at=time.time(),
                build=0,
                latency=latency,
            )
            failure = Failure(error.kind, error.status, str(to_api_error(error)))
            await self._services.run(
                self._store_call, conversation, prompt, record, failure=failure
            )
            raise

    async def _call_model(self, prompt: Prompt, model: str | None) -> Reply:
        stream = self._on_text is not None
        fields = self._request.upstream_fields
        body = chat_body(prompt.messages, model, fields, stream=stream)
        headers = JSON_HEADERS | self._caller.credentials
        # This endpoint knows the caller's key, and so can hide it in errors.
        url = self._services.config.upstreams["openai"].url
        endpoint = Endpoint(url, self._caller.key)
        target = endpoint.target(CHAT_ROUTE)

        upstream = self._services.upstream
        async with upstream.request("POST", target, headers, body) as response:
            reader = ResponseReader(
                response.status, response.headers, endpoint, asked_to_stream=stream
            )
            while not reader.done:
                chunk = await response.read()
                for delta in reader.feed(chunk, last=response.at_end):
                    await self._pass_on(delta.text)
            await response.drain()
        return reader.reply()

    async def _pass_on(self, text: str) -> None:
        if text and self._on_text is not None:
            self._has_streamed = True
            await self._on_text(text)

    def _add_answer(
        self,
        conversation: Conversation,
        log_end: list[Logged],
        prompt: Prompt,
        reply: Reply,
        compaction_counts: set[int],
    ) -> TurnRecord:
        if conversation.read(-1) != log_end:
            # The lease lapsed, or the library or the terminal wrote meanwhile.
            message = (
                "the conversation changed while the model answered; "
                "send the message again"
            )
            raise APIError(409, "changed", message)
        usage = conversation.record_usage(reply.usage)
        conversation.add_message(reply.message, id=self._input.answer_id)

        record = self._records[-1]
        compacted = False
        with suppress(StoreError):  # the answer is stored, so the caller should have it
            compacted = _is_new_compaction(conversation, record, compaction_counts)
        self._store_call(conversation, prompt, record, counted=usage.prompt_tokens)
        self._services.report_turn("chat", record, usage, compacted=compacted)
        return record

    def _store_call(
        self,
        conversation: Conversation,
        prompt: Prompt,
        record: TurnRecord,
        *,
        counted: int | None = None,
        failure: Failure | None = None,
    ) -> None:
        call = ModelCall(position_of(prompt), record, counted, failure, observed=False)
        sent = SentPrompt.of(prompt, self._request.tools or ())
        try:
            if conversation.revision is not self._revision:
                return  # the prompt holds what has been redacted or rewound meanwhile
            records.add(conversation, call, prompt, sent)
            if conversation.revision is not self._revision:
                sent_snapshots.purge(conversation.store, conversation.handle)
        except StoreError as error:
            logger.warning("the record of a turn was not stored: %s", error)


def _is_new_compaction(
    conversation: Conversation, record: TurnRecord, seen_counts: set[int]
) -> bool:
    if record.compactions in seen_counts:
        return False
    # Another worker may have counted it. Asking reads all the records, so we ask only
    # once for each count.
    is_new = record.compactions > records.latest_compactions(conversation)
    seen_counts.add(record.compactions)
    return is_new
